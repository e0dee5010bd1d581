#pragma once

#include "build/commands.h"
#include "exec/gpus.h"
#include "workload/run.h"

namespace arbor {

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

inline Side other_than(Side side) {
  return side == Side::incumbent ? Side::candidate : Side::incumbent;
}

// A command that failed, and whose it was.
struct FailedRun {
  enum class Step { build, check, run };

  Side side = Side::candidate;
  Failure failure;
  Seed seed = 0;
  Step step = Step::run;
  bool by_original = false;  // it was measured in the incumbent's place
};

// The original, and what building it has shown.
struct Original {
  Version version;
  Strings warnings;
  Strings products;                                   // what the build makes, and can make again
  Confinement confinement = Confinement::namespaces;  // where commands run
  bool has_overlays = true;
  std::vector<Gpu> gpus;         // that the workload may have
  bool takes_args = false;       // flags in ARBOR_ARGS reach it
  bool repeats_prompts = false;  // within one run
};

struct PairPlan {
  Seed seed = 0;
  bool warm_up = false;
  const Pair* previous = nullptr;  // of the same comparison
  bool is_brief = false;           // it is only a screen, for which a shorter run will do
};

// Two versions at the workload's other operating points.
struct Sweep {
  Frontier frontier;
  Strings notes;
  std::optional<Failure> objection;  // to keeping the candidate
};

// How a version is prepared, run once and profiled. A candidate's failure is returned; a fault of the machine throws
// Error. A new workload usually derives from SandboxWorkload, which does all but run().
class Workload {
 public:
  // The references must outlive it.
  Workload(const Spec& spec, Budget& budget, Baseline& baseline)
      : m_spec(spec), m_budget(budget), m_baseline(baseline) {}
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;
  virtual ~Workload() = default;

  [[nodiscard]] const Spec& spec() const { return m_spec; }
  // That pays for its runs.
  [[nodiscard]] Budget& budget() const { return m_budget; }
  // What its runs cost, and how they vary.
  [[nodiscard]] Baseline& baseline() const { return m_baseline; }
  [[nodiscard]] bool affords_runs(int64_t runs, bool stretch = false) const {
    return m_budget.affords(runs, static_cast<double>(runs) * m_baseline.run_seconds, stretch);
  }

  // Call first.
  virtual Attempt<Original> build_original(const BaseRevision& revision) = 0;
  // Verifies the frozen files, and builds from the warm checkout of `from`.
  virtual Attempt<Version> build(const Candidate& candidate, const Version& from) = 0;
  virtual std::optional<Failure> check(const Version& version, Seed seed) = 0;
  // One run, which is counted against the budget.
  Attempt<Run> run(const Version& version, Seed seed, Side side, bool warm_up = false);
  // One independent sample of both versions. By default that is a run of each, in random order.
  virtual tl::expected<RunPair, FailedRun> run_pair(const Version& incumbent, const Version& candidate,
                                                    const PairPlan& plan);
  // One that could not be taken says why in its diagnosis.
  virtual Profile profile(const Version& version);
  // Fresh and unpredictable, from 1 to 2^31-1.
  virtual Seed draw_seed() = 0;
  // From a draw of its own, or a program could tell from its seed whether it runs first.
  Side draw_side() { return draw_seed() % 2 == 0 ? Side::incumbent : Side::candidate; }

  // All the rest is optional.

  // Where the user's commands run. Null in tests, whose sources are mere names.
  virtual Commands* commands() { return nullptr; }
  // Runs a shell command there, and keeps nothing that it writes. A model's sees none of the user's private files.
  virtual Finished execute(const std::string& /*command*/, const Version& /*version*/, double /*seconds*/,
                           bool /*is_models*/) {
    return {};
  }
  // Whether the latest warm-up of either side compiled anything, and so was slower than later runs will be.
  [[nodiscard]] virtual bool has_filled_caches() const { return !m_spec.sandbox.caches.empty(); }
  // What it says of its flags, where it takes any.
  virtual std::string help() { return ""; }

  // Called once the baseline is measured, which it may add to. Returns warnings.
  virtual Strings review_baseline(const Version& /*original*/) { return {}; }
  // Whether it works just as well without the editable code. Costs up to three runs.
  virtual bool ignores_editable_code(const Version& /*original*/) { return false; }
  // Holds the answers of the candidate's latest timed runs to the incumbent's.
  virtual std::optional<Failure> audit(const Version& /*incumbent*/, const Version& /*candidate*/) {
    return std::nullopt;
  }
  // `usual` is their comparison so far.
  virtual Sweep sweep(const Version& /*incumbent*/, const Version& /*candidate*/, const Pairs& /*usual*/) { return {}; }
  // Adds what it knows to the verdict on a version that has passed its check.
  virtual void annotate(const Version& /*version*/, Verdict& /*verdict*/) {}

  // Ways to run that a process which can be stopped and watched allows. Their callers count the runs.
  [[nodiscard]] virtual bool can_lockstep() const { return false; }
  // Nothing if either run failed, which stopping it may have caused.
  virtual std::optional<RunPair> lockstep(const Version& /*incumbent*/, const Version& /*candidate*/, Seed /*seed*/,
                                          const Slices& /*slices*/) {
    return std::nullopt;
  }
  // Nothing if it failed, or cannot be stopped.
  virtual std::optional<Run> run_with_stops(const Version& /*version*/, Seed /*seed*/, const Stops& /*stops*/) {
    return std::nullopt;
  }
  // One run with that tool switched to time first calls only. With no tool, its output is a log of the calls that it
  // made into the editable code around the `changed` paths; see evaluate/call_log.h. Nothing, and no run, where neither
  // can be done.
  virtual std::optional<Finished> run_first_calls(const Version& /*version*/, Seed /*seed*/, Side /*side*/,
                                                  const std::string& /*tool*/, const Strings& /*changed*/) {
    return std::nullopt;
  }

 protected:
  // Its metrics are those of spec().needed_metrics(), "time" and "peak_memory", each with an entry in its units.
  // read_run() makes all of that from a command's output.
  virtual Attempt<Run> run_once(const Version& version, Seed seed, Side side, bool warm_up) = 0;

 private:
  const Spec& m_spec;
  Budget& m_budget;
  Baseline& m_baseline;
};

// Throws the Error for a failure of the unchanged program.
[[noreturn]] void throw_baseline_failure(const Failure& failure);

}  // namespace arbor
