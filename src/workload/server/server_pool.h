#pragma once

#include "build/commands.h"
#include "exec/gpu_pool.h"
#include "workload/server/server.h"
#include "workload/server/serving.h"
#include "workload/workload.h"

namespace arbor {

// A way to start a server other than its usual one, such as under a profiler.
struct Launch {
  Strings args;  // after those in ARBOR_ARGS
  Environment variables;
  std::vector<Mount> mounts;
  Strings wrapper;  // a command line that the server's is appended to
  std::string input;
};

// A server that has been started. Work only ever gets one that is ready and warm.
struct RunningServer {
  Version version;
  GpuLease gpus;
  std::optional<Server> server;
  double begun = 0;    // on the budget's clock
  double allowed = 0;  // seconds from then, to get ready
  bool is_warm = false;
  double start_seconds = 0;
  bool fills_caches = false;
  bool was_timed = false;
};

// Starts and stops the servers of both sides, and keeps them up for as long as they fit. A server stands still unless
// it is in use, so it cannot work in the other's turn.
class ServerPool {
 public:
  using Work = std::function<std::optional<Failure>(RunningServer&)>;

  // The references must outlive it.
  ServerPool(Commands& commands, Baseline& baseline, const QuestionMaker& questions);

  // Does `work` on the side's server, which is started unless it is of `version` already. A server that has failed is
  // stopped, and so is one that had a `launch` of its own.
  std::optional<Failure> use(const Version& version, Side side, const Work& work,
                             const std::optional<Launch>& launch = {});
  // Starts both at the same time, where that saves much and is known to work. Their next use() reports any failure.
  void start_together(const Version& incumbent, const Version& candidate);
  void stop(Side side);
  // Call with the side's server paused, before each timed load: what it writes from then on reaches no later start.
  void begin_timing(Side side);

  [[nodiscard]] const RunningServer* running(Side side) const;
  [[nodiscard]] bool fit_together() const;
  [[nodiscard]] const std::vector<Gpu>& gpus() const { return m_gpus.gpus(); }

  // The job that starts a server on `port`, or why the files that its settings need cannot be made.
  Attempt<Job> job_for(const Version& version, Side side, int port, const Launch& launch = {});
  // The limits for requests that amount to so many runs.
  [[nodiscard]] Pace pace(int64_t concurrency, double runs = 1) const;
  // Gives the starts from now on another ARBOR_SEED, the same for both sides.
  void renew_seed() { m_seed = m_commands.draw_seed(); }

 private:
  std::optional<Failure> attempt(const Version& version, Side side, const Work& work,
                                 const std::optional<Launch>& launch);
  std::optional<Failure> start(const Version& version, Side side, const Launch& launch);
  std::optional<Failure> finish_start(Side side);
  std::optional<Failure> warm_up(RunningServer& running);
  [[nodiscard]] bool is_warmed(const Version& version, Side side) const;
  [[nodiscard]] std::optional<Side> donor_of_caches(const Candidate& candidate) const;
  [[nodiscard]] double seconds_left() const;
  GpuLease lease_gpus(const Version& version, Side side);
  Attempt<fs::path> prepare(const Setting& setting, const Candidate& candidate);

  Commands& m_commands;
  Baseline& m_baseline;
  const QuestionMaker& m_questions;
  GpuPool m_gpus;
  std::map<Side, RunningServer> m_running;
  std::map<Side, Candidate> m_warmed;           // whose start filled each side's caches
  std::set<Side> m_sealed;                      // whose caches are complete
  std::map<std::string, size_t> m_gpus_needed;  // by the stored form of a candidate
  Seed m_seed;
  std::map<Side, size_t> m_latest_needs;  // of GPUs
  double m_largest_memory = 0;
  bool m_has_failed_to_start = false;  // in the latest attempt
  bool m_starts_apart = false;         // a server has needed the machine to itself to start
  std::optional<bool> m_have_fitted;   // once both have been up at once, or have failed to be
};

}  // namespace arbor
