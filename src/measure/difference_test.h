#pragma once

#include "measure/paired_runner.h"
#include "stats/two_sided.h"

namespace arbor {

// The objective, or one of its cases.
struct CaseResult {
  std::string name;
  Difference difference = Difference::undecided;
  std::optional<Effect> effect;  // with the interval that decided it
  double before = 0, after = 0;  // medians of the plain runs
};

struct Differences {
  CaseResult overall;
  std::vector<CaseResult> cases;  // that both sides report
  Strings notes;
};

// Measures a warmed-up pair of versions until the objective and each of its cases is faster, slower or the same. It
// also stops when the budget ends, or once `most_seconds` have passed and it has had a first look.
tl::expected<Differences, FailedRun> test_for_differences(PairedRunner& runner, double most_seconds);

}  // namespace arbor
