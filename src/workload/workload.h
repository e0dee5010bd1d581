#pragma once

#include <memory>
#include <set>

#include "exec/checkouts.h"
#include "exec/compilers.h"
#include "state/meter.h"
#include "store/records.h"
#include "workload/run.h"

namespace arbor {

// A finished build in a checkout. The checkout is not reused while anyone holds this.
struct Build {
  std::string checkout;
  std::string tree, knobs, settings;  // what it was built from; the last two as digests
  std::string c_flags;                // the part of `settings` that C compilers saw
  int padding = 0;
  std::string code;  // a digest of its programs; empty if it made none
  Compilation compilation;
  std::set<std::string> products;  // every path that it, or a build that it started from, wrote
  double seconds = 0;
};

constexpr const char* k_original_checkout = "original";

struct Version {
  Candidate candidate;
  std::shared_ptr<const Build> build;
};

// How to alternate two runs.
struct Slices {
  double incumbent = 0;
  double candidate = 0;
  int cores = 1;
  Side first = Side::incumbent;
  double most_seconds = 0;  // for either run
};

// When to make one run stand still.
struct Stops {
  double after = 0;  // seconds of running
  double seconds = 0;
  bool repeats = false;
};

struct RunPair {
  Run incumbent, candidate;
};

// What the gate needs besides, where the workload is a server. Each side has one process at a time, which a run starts.
class Servers {
 public:
  virtual ~Servers() = default;

  // One run at that concurrency.
  virtual Attempt<Run> load(const Version& version, Seed seed, Side side, int64_t concurrency) = 0;
  // The side's next run is on a process that has not been timed.
  virtual void renew(Side side) = 0;
  // Whether both sides can stay up. If not, each change of side is a restart.
  [[nodiscard]] virtual bool fit_together() const = 0;
  [[nodiscard]] virtual bool is_up(const Version& version, Side side) const = 0;
  // Of a version that has been checked.
  [[nodiscard]] virtual double accuracy_of(const Version& version) = 0;
  // Holds the answers of the candidate's latest timed runs to the incumbent's.
  virtual std::optional<Failure> audit(const Version& incumbent, const Version& candidate) = 0;
};

// All that the gate needs of the world. A fault of the machine throws Error, and is never a Failure.
class Workload {
 public:
  virtual ~Workload() = default;

  // Verifies the frozen files, and builds from the warm checkout of `from`.
  virtual Attempt<Version> build(const Candidate& candidate, const Version& from) = 0;
  virtual std::optional<Failure> check(const Version& version, Seed seed) = 0;
  virtual Attempt<Run> run(const Version& version, Seed seed, Side side, bool warm_up) = 0;
  // One run with that tool switched to time first calls only. With no tool, its output is a log of the calls that it
  // made into editable code; see call_log.h. Nothing, and no run, where neither can be done.
  virtual std::optional<Finished> run_first_calls(const Version& /*version*/, Seed /*seed*/, Side /*side*/,
                                                  const std::string& /*tool*/) {
    return std::nullopt;
  }

  [[nodiscard]] virtual bool can_lockstep() const = 0;
  // Nothing if either run failed, which stopping it may have caused.
  virtual std::optional<RunPair> lockstep(const Version& incumbent, const Version& candidate, Seed seed,
                                          const Slices& slices) = 0;

  // Nothing if it failed, or cannot be stopped.
  virtual std::optional<Run> run_with_stops(const Version& /*version*/, Seed /*seed*/, const Stops& /*stops*/) {
    return std::nullopt;
  }

  // Runs a shell command where the user's commands run. Nothing that it writes is kept.
  virtual Finished execute(const std::string& /*command*/, const Version& /*version*/, double /*seconds*/) {
    return {};
  }

  // That holds the candidates' trees; null where they are mere names.
  [[nodiscard]] virtual const Repository* repository() const { return nullptr; }

  // Null unless the workload is a server.
  virtual Servers* servers() { return nullptr; }

  // Changes when the work has had to move to another machine, which voids a pair that was under way.
  [[nodiscard]] virtual int venue() const { return 0; }
  // Fresh and unpredictable, from 1 to 2^31-1.
  virtual Seed draw_seed() = 0;
};

// What every measurement shares.
struct Rig {
  const Spec& spec;
  Workload& lab;
  Meter& meter;
  Baseline& baseline;
  bool& lockstep_misleads;  // set once plain runs have contradicted it
};

}  // namespace arbor
