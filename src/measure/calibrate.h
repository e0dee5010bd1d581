#pragma once

#include "workload/workload.h"

namespace arbor {

// Measures the original against itself, and fills in the workload's baseline. With `checks`, it runs the check first.
// Returns warnings. Throws a baseline Error, with the command's output, if it fails.
Strings calibrate(Workload& workload, const Version& original, bool checks = true);

// The first few pairs give only a rough idea of the noise, and of the limits. Each comparison improves it.
void refine(Baseline& baseline, std::vector<Pair> pairs, const Objective& objective, bool against_original);

}  // namespace arbor
