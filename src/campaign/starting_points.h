#pragma once

#include "executor/executor.h"

namespace arbor {

constexpr const char* k_unseen_compiler =
    "the build calls no compiler through PATH, so compiler settings cannot be tried. Name the compiler without its "
    "folder";

// What a search starts from. None of these stores a node.

// Measures the baseline, warns of what that shows, and returns the tree's root.
Node measure_baseline(Evaluator& evaluator, CampaignState& state);
// Builds the stored best version again. Throws if it no longer builds, or fails a check that is new.
void restore_best(Evaluator& evaluator, CampaignState& state);
// For an action that opens a subtree: the best version as measured on the kernel's micro-benchmark.
Node measure_subtree_root(const Action& action, Executor& executor, CampaignState& state);

}  // namespace arbor
