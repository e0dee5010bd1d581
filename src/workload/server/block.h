#pragma once

#include "workload/workload.h"

namespace arbor {

// A run that failed, and whose it was.
struct FailedRun {
  Side side = Side::candidate;
  Failure failure;
  Seed seed = 0;
  bool by_original = false;  // it was measured in the incumbent's place
};

// From a draw of its own, or a program could tell from its seed whether it runs first.
Side draw_side(Workload& lab);
inline Side other_than(Side side) {
  return side == Side::incumbent ? Side::candidate : Side::incumbent;
}

// Runs on one process of each of two servers. They share those processes' luck, so they are not independent samples.
struct Block {
  std::vector<Pair> pairs;  // one for each concurrency
  std::optional<FailedRun> halt;
  size_t halted_at = 0;
};

// The runs take turns where both servers can stay up. If not, one side has all of its runs, and then the other.
Block run_block(const Rig& rig, const Version& incumbent, const Version& candidate,
                const std::vector<int64_t>& concurrencies);

// The one sample that the pairs of a block amount to.
Pair mean_of(const std::vector<Pair>& pairs);

}  // namespace arbor
