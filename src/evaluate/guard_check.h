#pragma once

#include "measure/paired_runner.h"
#include "source/source_change.h"

namespace arbor {

// In seconds. A project that takes longer is built from clean only for the closing proof.
constexpr double k_longest_clean_build = 120;

struct GuardExam {
  Claim claim{ClaimName::guards_work};
  bool has_reached_all = false;  // each changed file's faults came through the build, so that nothing stale stands in
  bool is_cut_short = false;     // by the budget, so that it shows nothing
};

// Breaks the code that a patch changes, and sees that the guards notice. The check must run this
// checkout's code, and the check or a benchmark whose output follows the seed must run each changed function. `runner`
// has compared the candidate, and took `seconds`.
GuardExam examine_guards(Workload& workload, const PairedRunner& runner, const std::vector<SourceChange>& changes,
                         double seconds);

}  // namespace arbor
