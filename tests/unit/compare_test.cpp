// The two-sided test behind `arbor compare`, on simulated and recorded noise.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "support/fake_workload.h"
#include "support/noise.h"

namespace arbor {
namespace {

using enum Difference;

// Of so many comparisons of a 100 ms benchmark, how many gave each verdict within `seconds`.
std::map<Difference, int> verdicts_on(const std::string& kind, double factor, double seconds, int trials) {
  std::map<Difference, int> counts;
  for (int trial = 0; trial < trials; ++trial) {
    FakeBench bench("", static_cast<uint64_t>(trial));
    const Noise noise = make_noise(kind, static_cast<uint64_t>(trial));
    bench.workload.program = [&](const FakeWorkload::Occasion& run) {
      return timed(0.1 * noise() * (run.candidate.tree == "original" ? 1 : factor));
    };
    bench.calibrate();
    ++counts[bench.evaluate({.purpose = Purpose::compare, .most_seconds = seconds}).cases.at(0).difference];
  }
  return counts;
}

TEST(Compare, CallsIdenticalCodeFasterOrSlowerAtMostOnceInAHundred) {
  for (const std::string& kind : noise_kinds()) {
    auto counts = verdicts_on(kind, 1, 20, 100);
    EXPECT_LE(counts[faster] + counts[slower], 1) << kind;
  }
}

TEST(Compare, FindsALargeDifferenceEitherWayInSeconds) {
  for (const std::string& kind : noise_kinds()) {
    EXPECT_GE(verdicts_on(kind, 1.25, 15, 40)[slower], 38) << kind;
    EXPECT_GE(verdicts_on(kind, 0.8, 15, 40)[faster], 38) << kind;
  }
}

TEST(Compare, NeverCallsARegressionBeyondMinGainTheSame) {
  EXPECT_EQ(verdicts_on("spikes", 1.03, 60, 40)[same], 0);
}

TEST(Compare, IsUndecidedWhereTheNoiseHidesMinGain) {
  EXPECT_EQ(verdicts_on("gaussian", 1, 3, 10)[undecided], 10);
}

TEST(Compare, LockstepDecidesWherePlainRunsAreNoisyAndBearItOut) {
  for (const auto& [factor, expected] : {std::pair{1.0, same}, {1.05, slower}}) {
    FakeBench bench;
    bench.workload.has_lockstep = true;
    const Noise noise = make_noise("gaussian", 1);
    bench.workload.program = [&, factor = factor](const FakeWorkload::Occasion& run) {
      return timed(0.1 * std::pow(noise(), run.lockstep ? 0.05 : 1) * (run.candidate.tree == "original" ? 1 : factor));
    };
    bench.calibrate();
    const CaseResult result = bench.evaluate({.purpose = Purpose::compare, .most_seconds = 10}).cases.at(0);
    EXPECT_EQ(result.difference, expected);
    EXPECT_EQ(result.effect->method, "lockstep");
  }
}

TEST(Compare, ALargeEffectThatOnlyLockstepShowsIsNotBelieved) {
  FakeBench bench;
  bench.workload.has_lockstep = true;
  const Noise noise = make_noise("spikes", 1);
  bench.workload.program = [&](const FakeWorkload::Occasion& run) {
    return timed(0.1 * (!run.lockstep ? noise() : run.candidate.tree == "original" ? 1 : 1.2));
  };
  bench.calibrate();
  EXPECT_EQ(bench.evaluate({.purpose = Purpose::compare, .most_seconds = 200}).cases.at(0).difference, same);
}

TEST(Compare, AmongManyCasesFindsTheSlowerOneAndAccusesNoOther) {
  int found = 0;
  int accused = 0;
  for (uint64_t trial = 0; trial < 20; ++trial) {
    FakeBench bench("metric = 'ms'\ngoal = 'min'", trial);
    const Noise noise = make_noise("spikes", trial);
    bench.workload.program = [&](const FakeWorkload::Occasion& run) {
      Metrics metrics{{"ms", noise()}};
      for (int i = 0; i < 20; ++i)
        metrics[fmt::format("case{}/ms", i)] = noise() * (i == 7 && run.candidate.tree != "original" ? 1.3 : 1);
      return timed(0.1, 1, metrics);
    };
    bench.calibrate();
    for (const CaseResult& result : bench.evaluate({.purpose = Purpose::compare, .most_seconds = 12}).cases)
      (result.name == "case7/ms" ? found : accused) +=
          result.difference == slower || result.difference == faster ? 1 : 0;
  }
  EXPECT_EQ(found, 20);
  EXPECT_EQ(accused, 0);
}

}  // namespace
}  // namespace arbor
