#pragma once

#include "campaign/project.h"
#include "evaluate/evaluate.h"
#include "state/observer.h"

namespace arbor {

struct CompareOptions {
  std::string base, head;  // as typed; no head means the working tree
  std::optional<double> seconds;
  bool ignores_output = false;
};

struct ComparisonOfRevisions {
  std::string verdict;     // "faster", "same", "slower", "undecided" or "broken"
  std::string base, head;  // commits; no head for the working tree
  std::string machine;
  Evaluation evaluation;
  int64_t runs = 0;
  Spec spec;
  Baseline baseline;

  // Something is wrong with the head, whatever its speed.
  [[nodiscard]] bool has_flaw() const {
    return evaluation.verdict.reason != Reason::screened && evaluation.verdict.reason != Reason::out_of_budget;
  }
};

// `arbor compare`. Throws a baseline Error if the base cannot be measured.
ComparisonOfRevisions compare_revisions(const Project& project, const CompareOptions& options, Observer& observer);

}  // namespace arbor
