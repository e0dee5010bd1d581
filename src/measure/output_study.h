#pragma once

#include "workload/formats/same_output.h"
#include "workload/workload.h"

namespace arbor {

// Call with the original's first run: from then on, files are sought only if that one wrote some.
void note_first_run(const Run& run, Baseline& baseline);

// Finds out from runs of the original what its answer is, and fills in workload.baseline(). Returns warnings.
Strings study_output(Workload& workload, const std::vector<Repeat>& repeats, const Run& first, Seed first_seed);

// The same with runs of its own, for a campaign whose baseline was measured without that.
Strings study_output(Workload& workload, const Version& original);

}  // namespace arbor
