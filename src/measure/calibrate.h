#pragma once

#include "workload/workload.h"

namespace arbor {

// Checks the original and measures it against itself, filling in rig.baseline. Returns warnings.
// Throws a baseline Error, with the command's output, if it fails.
Strings calibrate(const Rig& rig, const Version& original);

// The first few pairs give only a rough idea of the noise, and of the limits. Each comparison improves it.
void refine(Baseline& baseline, std::vector<Pair> pairs, const Objective& objective, bool against_original);

// The Error for a failure of the unchanged program.
[[noreturn]] void throw_baseline_failure(const Failure& failure);

}  // namespace arbor
