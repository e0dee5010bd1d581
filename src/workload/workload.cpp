#include "workload/workload.h"

#include <re2/re2.h>

#include "base/error.h"

namespace arbor {

Attempt<Run> Workload::run(const Version& version, Seed seed, Side side, bool warm_up) {
  m_budget.count_run();
  return run_once(version, seed, side, warm_up);
}

tl::expected<RunPair, FailedRun> Workload::run_pair(const Version& incumbent, const Version& candidate,
                                                    const PairPlan& plan) {
  // The calibration has one version, which has no order and needs only one side's caches warm.
  const bool is_itself = &incumbent == &candidate;
  const Side first = is_itself ? Side::incumbent : draw_side();
  RunPair runs;
  for (const Side side : {first, other_than(first)}) {
    auto finished =
        run(side == Side::incumbent ? incumbent : candidate, plan.seed, is_itself ? first : side, plan.warm_up);
    if (!finished) return tl::unexpected(FailedRun{side, finished.error(), plan.seed});
    (side == Side::incumbent ? runs.incumbent : runs.candidate) = std::move(*finished);
  }
  return runs;
}

Profile Workload::profile(const Version& /*version*/) {
  return {.diagnosis = "There is no profile: this type of workload cannot be sampled"};
}

void throw_baseline_failure(const Failure& failure) {
  std::string advice = "Fix that, commit, and run again";
  if (!failure.remedy.empty()) {
    advice = failure.remedy;
  } else if (RE2::PartialMatch(
                 failure.log,
                 "Read-only file system|Network is unreachable|resolve host|no such host|name resolution")) {
    advice = "Commands run in a sandbox: see writable, caches and network under [sandbox], and setup under [target]";
  } else if (RE2::PartialMatch(failure.log, "(?i)(docker|podman)[^\n]*(daemon|\\.sock)")) {
    advice =
        "Commands run in a sandbox. For a server in a container, add the engine's socket to writable under [sandbox]";
  } else if (failure.reason == Reason::bad_metric) {
    advice = "Make bench and [objective] agree, and run again";
  } else if (outcome_of(failure.reason) == Outcome::crashed || failure.reason == Reason::check_failed) {
    advice += ". If it works in your shell, it may need a variable: see env under [sandbox]";
  }
  const std::string log =
      contains(failure.detail, failure.log) ? "" : "  " + replace_all(failure.log, "\n", "\n  ") + "\n";
  throw Error(Fault::baseline, "the unchanged program failed: {}\n{}{}", failure.detail, log, advice);
}

}  // namespace arbor
