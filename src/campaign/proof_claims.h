#pragma once

#include "measure/paired_runner.h"
#include "store/tree.h"

namespace arbor {

// What the gate has shown of all these keeps together. Each was judged against the version before it, so a claim holds
// only if it does for each.
Claims claims_of_keeps(const std::vector<const Node*>& keeps);
// The same for the best version, without `faster` and `reproduces`, which are its closing proof's to show.
Claims claims_before_proof(const Tree& tree);

// All six, once `duel` has measured a clean build of the best version against the original, in `seconds`.
Claims claims_of_proof(const Rig& rig, const Tree& tree, const PairedRunner& runner, const Proof& proof,
                       double seconds);

// The keep that is most to blame for a claim that has failed in `proof`.
NodeId keep_behind(const Claim& failed, const Proof& proof, const Rig& rig, const Tree& tree);

}  // namespace arbor
