#pragma once

#include "measure/difference_test.h"

namespace arbor {

// What an evaluation is to find out. Each purpose builds both versions and runs the check first.
enum class Purpose {
  check,    // nothing more
  screen,   // one run of the candidate, for a model to learn from. With a check, its output is compared too
  sample,   // a few pairs, which are no evidence
  keep,     // whether the candidate is better, with all six claims. It is the only way to a keep
  share,    // what the candidate is worth over the incumbent, which is what gets checked
  proof,    // a clean build on a fixed number of fresh pairs, with all six claims
  compare,  // whether the objective and each case is faster, slower or the same
};

struct EvalRequest {
  Purpose purpose = Purpose::keep;
  Candidate incumbent, candidate;
  int checks = 1;                 // on fresh seeds; those after the first only while they are cheap
  int pairs = 0;                  // of a sample or a proof, as far as the budget goes
  int lockstep_pairs = 0;         // of a sample
  Seed seed = 0;                  // of the first check and the first pair; 0 for a fresh one
  double most_seconds = 600;      // for a sequential test, unless its least number of pairs takes longer
  int64_t most_runs = INT64_MAX;  // likewise
  Pairs earlier;                  // that an unfinished attempt at this very evaluation has paid for
  Claims claims;                  // that are known already. A proof examines them all if it is given none
  bool may_lockstep = true;
  bool incumbent_breaks_limits = false;  // then any candidate that meets them is better
  std::optional<Metrics>
      screen_against;           // the incumbent's last measurement: one hopeless look then spares the comparison
  bool ignores_output = false;  // of a comparison
};

struct Evaluation {
  Verdict verdict;
  std::optional<FailedRun> failed;  // the command that ended it early
  Pairs pairs;                      // all that were measured, the earlier ones too
  std::vector<CaseResult> cases;    // of a comparison, with the objective first
  bool contradicts_lockstep = false;

  // The incumbent failed, which is no verdict on the candidate.
  [[nodiscard]] bool is_void() const { return verdict.reason == Reason::voided; }
  [[nodiscard]] bool has_failed() const { return failed && failed->failure.reason != Reason::out_of_budget; }
  [[nodiscard]] Pairs plain_pairs() const;
};

// The builds that are kept between evaluations, so that the next one starts warm.
struct WarmBuilds {
  Version original, incumbent = original, candidate;
};

// Every step from two versions to a verdict.
Evaluation evaluate(const EvalRequest& request, Workload& workload, WarmBuilds& builds, const OnPair& on_pair = {});

}  // namespace arbor
