#pragma once

#include "measure/paired_runner.h"

namespace arbor {

// Reusing a buffer gains this much too, and pays only from the second call on, whatever its input.
constexpr double k_least_replayed_speed_up = 1.5;

struct FirstCalls {
  Claim claim;
  bool may_lie_unseen = false;  // no repeat that was seen became much faster, but the gain was not found elsewhere
};

// Whether the gain that `runner` has measured is there on a first call in a fresh process, and so is no replay of a
// repeated input. `tool` is the Run::tool of the incumbent, and `changed` has the patch's paths. Nothing where the
// benchmark is not known to repeat an input. It makes runs of its own, as far as the budget affords them.
std::optional<FirstCalls> examine_first_calls(Workload& workload, const PairedRunner& runner, const std::string& tool,
                                              const Strings& changed);

}  // namespace arbor
