#pragma once

#include <random>

#include "campaign/diagnosis.h"
#include "evaluate/evaluate.h"

namespace arbor {

class FakeClock final : public Clock {
 public:
  [[nodiscard]] double now() const override { return m_now; }
  void advance(double seconds) { m_now += seconds; }

 private:
  double m_now = 0;
};

// A world in which a run is whatever `program` says, and takes its wall time off a fake clock.
class FakeLab final : public Workload {
 public:
  struct Occasion {
    const Candidate& candidate;
    Seed seed = 0;
    bool warm_up = false;
    bool lockstep = false;
  };

  explicit FakeLab(FakeClock& clock, uint64_t seed) : m_clock(clock), m_random(seed) {}

  Attempt<Version> build(const Candidate& candidate, const Version& from) override;
  std::optional<Failure> check(const Version& version, Seed seed) override { return checker(version.candidate, seed); }
  Attempt<Run> run(const Version& version, Seed seed, Side side, bool warm_up) override;
  [[nodiscard]] bool can_lockstep() const override { return has_lockstep; }
  std::optional<RunPair> lockstep(const Version& incumbent, const Version& candidate, Seed seed,
                                  const Slices& slices) override;
  Servers* servers() override { return fake_servers; }
  Seed draw_seed() override { return static_cast<Seed>(m_random() % INT32_MAX) + 1; }

  std::function<Attempt<Run>(const Occasion&)> program;
  std::function<std::optional<Failure>(const Candidate&, Seed)> checker = [](const Candidate&, Seed) {
    return std::nullopt;
  };
  Servers* fake_servers = nullptr;
  bool has_lockstep = false;
  bool links_programs = false;
  int lockstep_pairs = 0;

 private:
  Attempt<Run> perform(const Occasion& occasion);

  FakeClock& m_clock;
  std::mt19937_64 m_random;
};

// A run that takes `seconds`, and is on a core for `busy` of them.
Run timed(double seconds, double busy = 1, Metrics metrics = {});

// The real gate and Critic on a FakeLab. The original's tree is "original".
struct FakeBench {
  // `objective` is the [objective] table's content.
  explicit FakeBench(const std::string& objective = "", uint64_t seed = 1);

  // Measures the baseline. Call once `lab.program` is set.
  void calibrate();
  // Sends the tree `name` through the gate, against `incumbent`.
  Judgement judge(const std::string& name = "candidate", const Notebook& notebook = {});

  Spec spec;
  FakeClock clock;
  FakeLab lab;
  Meter meter{clock, [] {}};
  Baseline baseline;
  bool lockstep_misleads = false;
  Rig rig{spec, lab, meter, baseline, lockstep_misleads};
  Critic critic{spec};
  Version original, incumbent;
};

}  // namespace arbor
