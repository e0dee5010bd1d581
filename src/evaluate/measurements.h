#pragma once

#include "evaluate/evaluate.h"

namespace arbor {

// What evaluate() does for each Purpose, once both versions are built and checked.

using Measured = tl::expected<Evaluation, FailedRun>;

// In keep_test.cpp. In order: a first look, the sequential test, the limits, other code layouts, the workload's own
// audit and sweep, and then the other claims, which only a winner pays for.
Measured test_for_keep(const EvalRequest& request, PairedRunner& runner, const Version& original);

Measured screen(const EvalRequest& request, PairedRunner& runner);
Measured sample(const EvalRequest& request, PairedRunner& runner);
Measured measure_share(const EvalRequest& request, PairedRunner& runner);
Measured measure_proof(const EvalRequest& request, PairedRunner& runner);
Measured compare_cases(const EvalRequest& request, PairedRunner& runner);

// What they share.

// With the medians of the plain pairs so far.
Verdict verdict_on(const PairedRunner& runner, const std::optional<Effect>& effect);
// Replaces its reason, and keeps its measurements.
void overrule(Verdict& verdict, const Failure& failure);
// The verdict on one run, with the incumbent's beside it if that is known.
Verdict screened(const Workload& workload, const Metrics& metrics, const Metrics& incumbents, bool verified);
tl::unexpected<FailedRun> no_room_to_measure();

}  // namespace arbor
