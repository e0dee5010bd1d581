#pragma once

#include "stats/effect.h"
#include "workload/server/block.h"

namespace arbor {

struct Sweep {
  Frontier frontier;
  bool is_whole = true;                 // the budget did not cut it short
  std::optional<Failure> wrong_answer;  // the candidate's, which is more than a loss
};

// Compares two servers at each concurrency of the sweep. `usual` is their comparison at the load's own. It begins on
// the processes that are up, and restarts them only while some point looks like a loss.
Sweep sweep(const Rig& rig, const Version& incumbent, const Version& candidate, const Pairs& usual);

// "at a concurrency of 1, it loses in output_throughput: -12.0% [-15.1%, -8.8%]".
Strings losses_in(const Frontier& frontier);

}  // namespace arbor
