#pragma once

#include "config/spec.h"
#include "store/tree.h"

namespace arbor {

// What the gate has shown of all these keeps together. Each was judged against the version before it, so a claim holds
// only if it does for each.
Claims claims_of_keeps(const std::vector<const Node*>& keeps);
// The same for the best version, without `faster` and `reproduces`, which are its closing proof's to show.
Claims claims_before_proof(const Tree& tree);

// The keep that is most to blame for a claim that has failed in the closing proof.
NodeId keep_behind(const Claim& failed, Goal goal, const Tree& tree);

}  // namespace arbor
