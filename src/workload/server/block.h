#pragma once

#include "workload/server/serving.h"
#include "workload/workload.h"

namespace arbor {

// The server processes of the two sides. Each side has one at a time, which a load starts.
class Servers {
 public:
  virtual ~Servers() = default;

  // One run.
  virtual Attempt<Run> load(const Version& version, Seed seed, Side side, const LoadSpec& load) = 0;
  // The side's next run is on a process that has not been timed.
  virtual void renew(Side side) = 0;
  // Both are about to be loaded, which may be quicker if they start at once.
  virtual void start_together(const Version& /*incumbent*/, const Version& /*candidate*/) {}
  // Whether both sides can stay up. If not, each change of side is a restart.
  [[nodiscard]] virtual bool fit_together() const = 0;
  [[nodiscard]] virtual bool is_up(const Version& version, Side side) const = 0;
};

// Runs on one process of each of two servers. They share those processes' luck, so they are not independent samples.
struct Block {
  Pairs pairs;  // one for each load
  std::optional<FailedRun> failed;
  size_t failed_at = 0;
};

// The runs take turns where both servers can stay up. If not, one side has all of its runs, and then the other.
Block run_block(Workload& workload, Servers& servers, const Version& incumbent, const Version& candidate,
                const std::vector<LoadSpec>& loads, Seed first_seed);

// Workload::run_pair() for servers: the mean of a block, on a new start of each.
tl::expected<RunPair, FailedRun> run_starts(Workload& workload, Servers& servers, const Version& incumbent,
                                            const Version& candidate, const PairPlan& plan);

}  // namespace arbor
