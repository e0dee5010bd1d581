#pragma once

#include <random>

#include "evaluate/evaluate.h"
#include "workload/registry.h"
#include "workload/server/block.h"

namespace arbor {

class FakeClock final : public Clock {
 public:
  [[nodiscard]] double now() const override { return m_now; }
  void advance(double seconds) { m_now += seconds; }

 private:
  double m_now = 0;
};

// A world in which a run is whatever `program` says, and takes its wall time off a fake clock.
class FakeWorkload final : public Workload {
 public:
  struct Occasion {
    const Candidate& candidate;
    Seed seed = 0;
    bool warm_up = false;
    bool lockstep = false;
  };

  FakeWorkload(const Spec& spec, Budget& budget, Baseline& baseline, FakeClock& clock, uint64_t seed)
      : Workload(spec, budget, baseline), m_clock(clock), m_random(seed) {}

  Attempt<Original> build_original(const BaseRevision& revision) override {
    return Original{*build({.tree = revision.tree}, {})};
  }
  Attempt<Version> build(const Candidate& candidate, const Version& from) override;
  std::optional<Failure> check(const Version& version, Seed seed) override { return checker(version.candidate, seed); }
  tl::expected<RunPair, FailedRun> run_pair(const Version& incumbent, const Version& candidate,
                                            const PairPlan& plan) override;
  Sweep sweep(const Version& incumbent, const Version& candidate, const Pairs& usual) override;
  [[nodiscard]] bool can_lockstep() const override { return has_lockstep; }
  std::optional<RunPair> lockstep(const Version& incumbent, const Version& candidate, Seed seed,
                                  const Slices& slices) override;
  Seed draw_seed() override { return static_cast<Seed>(m_random() % INT32_MAX) + 1; }

  std::function<Attempt<Run>(const Occasion&)> program;
  std::function<std::optional<Failure>(const Candidate&, Seed)> checker = [](const Candidate&, Seed) {
    return std::nullopt;
  };
  std::function<std::optional<Failure>(const Candidate&)> builder = [](const Candidate&) { return std::nullopt; };
  Servers* servers = nullptr;  // that it is, if any
  bool has_lockstep = false;
  bool links_programs = false;
  int lockstep_pairs = 0;

 private:
  Attempt<Run> run_once(const Version& version, Seed seed, Side side, bool warm_up) override;
  Attempt<Run> perform(const Occasion& occasion);

  FakeClock& m_clock;
  std::mt19937_64 m_random;
};

// A run that takes `seconds`, and is on a core for `busy` of them.
Run timed(double seconds, double busy = 1, Metrics metrics = {});

// A configuration whose [objective] table has this content, which more tables may follow.
Spec fake_spec(const std::string& objective);

// The real evaluate() on a FakeWorkload. The original's tree is "original".
struct FakeBench {
  explicit FakeBench(const std::string& objective = "", uint64_t seed = 1)
      : spec(fake_spec(objective)), workload(spec, budget, baseline, clock, seed) {}

  // Measures the baseline. Call once `workload.program` is set.
  void calibrate();
  // Of the tree `name`, against `incumbent`.
  Evaluation evaluate(EvalRequest request, const std::string& name = "candidate");
  Verdict judge(const std::string& name = "candidate") { return evaluate({}, name).verdict; }

  Spec spec;
  FakeClock clock;
  Baseline baseline;
  Tree no_tree;
  Budget budget{spec, baseline, no_tree, clock};
  FakeWorkload workload;
  WarmBuilds builds{workload.build_original({.tree = "original"})->version};
  Candidate incumbent = builds.original.candidate;
  bool lockstep_misleads = false;
};

}  // namespace arbor
