#pragma once

#include "config/spec.h"
#include "store/records.h"
#include "store/tree.h"

namespace arbor {

// The Critic's judgement of single nodes, by rules. Root causes across nodes are in propose/retry.

// What a node's ending means, and what follows from it. Empty where the verdict says it all.
std::string diagnose(const Node& node, const Spec& spec);
// The same for a kernel that won `advantage` on its micro-benchmark, and was not kept. `share` is its part of the run.
std::string diagnose_lost_kernel(const Node& node, const Spec& spec, double advantage, std::optional<double> share);

}  // namespace arbor
