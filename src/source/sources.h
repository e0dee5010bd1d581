#pragma once

#include "config/spec.h"
#include "exec/git.h"
#include "store/tree.h"

namespace arbor {

// `from` with `change` made to it. Fails with a conflict if a patch does not apply.
Attempt<Candidate> changed(Candidate from, const Change& change, const Repository& repository, const Spec& spec);

// The original with each of `keeps` made to it in turn.
Attempt<Candidate> assembled(const Tree& tree, const std::vector<Keep>& keeps, const Repository& repository,
                             const Spec& spec);

// Makes the node's sources again if git has collected them, as no branch holds those of a side branch.
void revive(const Node& node, const Tree& tree, const Repository& repository, const Spec& spec);

// How to use a setting without Arbor: "gcc flags: -O3", "LD_PRELOAD=...".
Strings usage_of(const Setting& setting);

}  // namespace arbor
