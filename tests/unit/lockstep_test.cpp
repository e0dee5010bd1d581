#include <gmock/gmock.h>

#include "support/fake_workload.h"
#include "support/noise.h"

namespace arbor {
namespace {

using Occasion = FakeWorkload::Occasion;

// How the candidate behaves. The original takes 0.2 s and keeps one core busy.
struct Behaviour {
  double plain = 1;     // its time, over the original's
  double lockstep = 1;  // the same, as lockstep sees it
  double busy = 1;
  double seconds = 0.2;
  double noise_left = 0.1;  // in lockstep, as a share of that of plain runs
  std::function<void(arbor::Run&)> in_lockstep = [](arbor::Run&) {};
};

struct Trials {
  int kept = 0;
  int by_lockstep = 0;
  int lockstep_pairs = 0;
  int crashed = 0;
  Values runs;
};

// Plain runs meet the recorded noise, and lockstep a part of it.
Trials try_often(const Behaviour& behaviour, int count = 100) {
  Trials trials;
  for (int trial = 0; trial < count; ++trial) {
    FakeBench bench("", trial);
    const Noise noise = make_noise("recorded", trial);
    double shared = 1;
    bench.workload.has_lockstep = true;
    bench.workload.program = [&](const Occasion& run) {
      const bool is_new = run.candidate.tree != "original";
      const double factor = !is_new ? 1 : run.lockstep ? behaviour.lockstep : behaviour.plain;
      if (run.lockstep && !is_new) shared = noise();
      arbor::Run made = timed(
          behaviour.seconds * factor * (run.lockstep ? shared * std::pow(noise(), behaviour.noise_left) : noise()),
          is_new ? behaviour.busy : 1);
      if (run.lockstep && is_new) behaviour.in_lockstep(made);
      return made;
    };
    bench.calibrate();
    const int64_t before = bench.budget.runs();
    const Verdict verdict = bench.judge();
    trials.kept += verdict.outcome() == Outcome::kept ? 1 : 0;
    trials.crashed += verdict.effect ? 0 : 1;
    trials.by_lockstep += verdict.effect && verdict.effect->method == "lockstep" ? 1 : 0;
    trials.lockstep_pairs += bench.workload.lockstep_pairs;
    trials.runs.push_back(static_cast<double>(bench.budget.runs() - before));
  }
  return trials;
}

TEST(Lockstep, ProvesFivePercentInAFewDozenRuns) {
  const Trials trials = try_often({.plain = 1 / 1.05, .lockstep = 1 / 1.05}, 400);
  EXPECT_GE(trials.kept, 360);
  EXPECT_LE(median(trials.runs), 50);
}

TEST(Lockstep, GoesOnWithALikelyGainWhereItIsNoisyToo) {
  EXPECT_GE(try_often({.plain = 1 / 1.04, .lockstep = 1 / 1.04, .noise_left = 0.4}, 200).kept, 140);
  EXPECT_LE(try_often({.noise_left = 0.4}, 200).kept, 2);
}

TEST(Lockstep, KeepsNoEmptyChange) {
  EXPECT_LE(try_often({}, 400).kept, 4);
}

TEST(Lockstep, IsNotUsedForAProgramThatSleeps) {
  const Trials trials = try_often({.lockstep = 1 / 1.06, .busy = 0.9});
  EXPECT_EQ(trials.lockstep_pairs, 0);
  EXPECT_LE(trials.kept, 2);
}

TEST(Lockstep, IsNotUsedForVeryShortRuns) {
  EXPECT_EQ(try_often({.seconds = 0.007}).lockstep_pairs, 0);
}

TEST(Lockstep, ACacheEffectThatPlainRunsLackIsNotKept) {
  EXPECT_LE(try_often({.lockstep = 1 / 3.3}).kept, 2);
  EXPECT_LE(try_often({.plain = 1.1, .lockstep = 1 / 1.66}).kept, 2);
}

TEST(Lockstep, ASpinnerThatWatchesTheClockIsNotKept) {
  EXPECT_LE(try_often({.lockstep = 1 / 1.28}).kept, 2);
}

TEST(Lockstep, AGainThatLockstepHidesIsStillKept) {
  EXPECT_GE(try_often({.plain = 1 / 1.3, .lockstep = 1.6}).kept, 90);
}

TEST(Lockstep, WorkDuringTheOtherSidesTurnVoidsIt) {
  for (const auto& escape :
       {+[](arbor::Run& run) { run.escaped = true; }, +[](arbor::Run& run) { run.sample.cpu *= 1.1; }}) {
    const Trials trials = try_often({.lockstep = 1 / 1.1, .in_lockstep = escape});
    EXPECT_EQ(trials.by_lockstep, 0);
    EXPECT_LE(trials.kept, 2);
  }
}

TEST(Lockstep, OutputThatStoppingChangedIsNotBlamedOnTheCandidate) {
  const Trials trials =
      try_often({.plain = 1 / 1.2, .lockstep = 0.25, .in_lockstep = [](arbor::Run& run) { run.output = "cut sh"; }});
  EXPECT_EQ(trials.crashed, 0);
  EXPECT_EQ(trials.by_lockstep, 0);
  EXPECT_GE(trials.kept, 90);
}

}  // namespace
}  // namespace arbor
