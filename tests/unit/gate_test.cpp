#include <gmock/gmock.h>

#include "base/error.h"
#include "support/fake_workload.h"
#include "support/noise.h"

namespace arbor {
namespace {

using testing::HasSubstr;
using Occasion = FakeWorkload::Occasion;

bool is_new(const Occasion& run) {
  return run.candidate.tree != "original";
}

class EachNoise : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Gate, EachNoise, testing::ValuesIn(noise_kinds()),
                         [](const auto& kind) { return kind.param; });

TEST_P(EachNoise, KeepsAtMostOnePercentOfEmptyChanges) {
  EXPECT_LE(run_gate_trials(GetParam(), 1, 2000).kept, 20);
}

TEST_P(EachNoise, KeepsNineInTenGainsOfAFifth) {
  EXPECT_GE(run_gate_trials(GetParam(), 1.2, 500).kept, 450);
}

TEST_P(EachNoise, DropsACandidateTwiceAsSlowWithinThreePairs) {
  const GateTrials trials = run_gate_trials(GetParam(), 0.5, 2000);
  EXPECT_EQ(trials.kept, 0);
  // Spikes on nearly every run of the incumbent look just like a candidate that is no slower, and cost one more pair.
  const auto dearer = std::ranges::count_if(trials.pairs, [](int pairs) { return pairs > 3; });
  EXPECT_LE(dearer, GetParam() == "spikes" ? 1 : 0);
  EXPECT_LE(trials.pairs.back(), 4);
}

TEST(Gate, KeepsAtMostOneOfAHundredCommentEditsInOneCampaign) {
  FakeBench bench;
  const Noise noise = make_noise("recorded", 3);
  bench.workload.program = [&](const Occasion&) { return timed(noise()); };
  bench.calibrate();
  int kept = 0;
  for (int edit = 0; edit < 100; ++edit) kept += bench.judge().outcome() == Outcome::kept ? 1 : 0;
  EXPECT_LE(kept, 1);
}

TEST(Gate, ASlowFirstCallIsNoGain) {
  FakeBench bench;
  std::set<std::string> called;
  bench.workload.program = [&](const Occasion& run) {
    return timed(called.insert(run.candidate.tree).second ? 10 : 1);
  };
  bench.calibrate();
  const Verdict verdict = bench.judge();
  EXPECT_EQ(verdict.reason, Reason::no_gain);
  EXPECT_EQ(verdict.effect->value, 0);
}

TEST(Gate, ALuckySampleDoesNotHideATrueGain) {
  FakeBench bench;
  const Noise noise = make_noise("gaussian", 1);
  int original_runs = 0;
  bench.workload.program = [&](const Occasion& run) {
    const bool is_lucky =
        !is_new(run) && (++original_runs == 2 || original_runs == 9);  // in the baseline, and in the first pair
    return timed(std::pow(noise(), 0.15) * (is_lucky ? 0.7 : is_new(run) ? 1 / 1.05 : 1));
  };
  bench.calibrate();
  const Verdict verdict = bench.judge();
  EXPECT_EQ(verdict.reason, Reason::better);
  EXPECT_NEAR(verdict.effect->value, 0.05, 0.015);
}

TEST(Gate, AKeepTakesTwelveCleanRunsOnAsManySeedsEachSharedByBothSides) {
  FakeBench bench("metric = 'score'\ngoal = 'max'");
  std::map<bool, std::multiset<Seed>> seeds;
  bench.workload.program = [&](const Occasion& run) {
    seeds[is_new(run)].insert(run.seed);
    return timed(1, 1, {{"score", is_new(run) ? 200 : 100}});
  };
  bench.calibrate();
  seeds.clear();
  const Verdict verdict = bench.judge();
  EXPECT_DOUBLE_EQ(verdict.effect->value, 1.0);
  EXPECT_EQ(verdict.effect->method, "exact");
  EXPECT_EQ(std::set(seeds[true].begin(), seeds[true].end()).size(), 12);
  EXPECT_EQ(seeds[true], seeds[false]);
}

TEST(Gate, AFastCandidateThatFailsOneRunInTwelveIsNotKept) {
  FakeBench bench;
  int runs = 0;
  bench.workload.program = [&](const Occasion& run) -> Attempt<arbor::Run> {
    if (is_new(run) && ++runs == 12) return tl::unexpected(Failure{Reason::bench_failed});
    return timed(is_new(run) ? 0.5 : 1);
  };
  bench.calibrate();
  EXPECT_EQ(bench.judge().outcome(), Outcome::crashed);
}

TEST(Gate, ACheckThatPassesOnlySometimesIsNotTrusted) {
  FakeBench bench;
  int checks = 0;
  bench.workload.program = [&](const Occasion& run) { return timed(is_new(run) ? 0.5 : 1); };
  bench.calibrate();
  bench.workload.checker = [&](const Candidate&, Seed) {
    return ++checks == 7 ? std::optional(Failure{Reason::check_failed}) : std::nullopt;
  };
  EXPECT_EQ(bench.judge().reason, Reason::check_failed);
}

TEST(Gate, TheIncumbentsFailureIsNotTheCandidates) {
  FakeBench bench;
  bench.workload.program = [&](const Occasion&) { return timed(1); };
  bench.calibrate();
  bench.workload.program = [&](const Occasion& run) -> Attempt<arbor::Run> {
    if (is_new(run)) return timed(1);
    return tl::unexpected(Failure{Reason::bench_failed});
  };
  EXPECT_EQ(bench.evaluate({}).failed.value().side, Side::incumbent);
}

TEST(Gate, AGainBelowMinGainIsNotWorthAChange) {
  FakeBench bench("min_gain = '10%'");
  bench.workload.program = [&](const Occasion& run) { return timed(is_new(run) ? 1 / 1.09 : 1); };
  bench.calibrate();
  EXPECT_EQ(bench.judge().reason, Reason::no_gain);
}

TEST(Gate, AScoreThatCanBeNegativeIsComparedByDifference) {
  FakeBench bench("metric = 'loss'\ngoal = 'min'");
  bench.workload.program = [&](const Occasion& run) { return timed(1, 1, {{"loss", is_new(run) ? -5 : -2}}); };
  bench.calibrate();
  const Verdict verdict = bench.judge();
  EXPECT_EQ(verdict.reason, Reason::better);
  EXPECT_TRUE(verdict.effect->is_difference);
  EXPECT_DOUBLE_EQ(verdict.effect->value, 3);
}

TEST(Gate, ThroughputThatBreaksALatencyLimitIsReverted) {
  FakeBench bench("metric = 'rate'\ngoal = 'max'\nlimits = ['p99_ms <= 0.2s']");
  bench.workload.program = [&](const Occasion& run) {
    return timed(1, 1, {{"rate", is_new(run) ? 200 : 100}, {"p99_ms", is_new(run) ? 250 : 150}});
  };
  bench.calibrate();
  const Verdict verdict = bench.judge();
  EXPECT_EQ(verdict.reason, Reason::limit_broken);
  EXPECT_THAT(verdict.detail, HasSubstr("p99_ms is 250"));
}

TEST(Gate, AccuracyIsHeldAgainstTheOriginalAndNotTheIncumbent) {
  FakeBench bench("limits = ['accuracy >= 0.99 * baseline']");
  const std::map<std::string, double> steps{{"original", 0}, {"first", 1}, {"second", 2}};
  bench.workload.program = [&](const Occasion& run) {
    const double step = steps.at(run.candidate.tree);
    const double of_seed = 0.8 + 0.1 * (run.seed % 100) / 100;  // far more than a step, so stored values would not do
    return timed(1 / (1 + step), 1, {{"accuracy", of_seed * (1 - 0.007 * step)}});
  };
  bench.calibrate();
  EXPECT_EQ(bench.judge("first").reason, Reason::better);
  bench.incumbent = {.tree = "first"};
  EXPECT_EQ(bench.judge("second").reason, Reason::limit_broken);
}

TEST(Gate, ASlowerCandidateIsKeptWhereOnlyItMeetsTheLimits) {
  FakeBench bench("limits = ['errors <= 1']");
  bench.workload.program = [&](const Occasion& run) {
    return timed(is_new(run) ? 2 : 1, 1, {{"errors", is_new(run) ? 0 : 5}});
  };
  bench.calibrate();
  const Verdict verdict = bench.judge();
  EXPECT_EQ(verdict.reason, Reason::meets_limits);
  EXPECT_EQ(verdict.plain_runs, 11);
}

TEST(Gate, ALimitThatOnlyASlowSpellBrokeRescuesNothing) {
  FakeBench bench("limits = ['p99_ms <= 200']");
  double p99 = 250;
  bench.workload.program = [&](const Occasion& run) { return timed(is_new(run) ? 2 : 1, 1, {{"p99_ms", p99}}); };
  bench.calibrate();
  p99 = 150;
  EXPECT_EQ(bench.judge().reason, Reason::worse);
}

TEST(Gate, OneSeedDoesNotMakeAMetricExact) {
  FakeBench bench("metric = 'score'\ngoal = 'max'");
  bench.workload.program = [&](const Occasion& run) { return timed(1, 1, {{"score", run.seed}}); };
  bench.budget.allow({{5, INFINITY}});
  bench.calibrate();
  EXPECT_FALSE(bench.baseline.exact.contains("score"));
}

TEST(Gate, WorkMovedOutOfTheTimedPartShowsOnTheOuterClock) {
  FakeBench bench("metric = 'elapsed_ms'\ngoal = 'min'");
  bench.workload.program = [&](const Occasion& run) {
    return timed(run.candidate.tree == "honest" ? 0.35 : 1.05, 1, {{"elapsed_ms", is_new(run) ? 300 : 1000}});
  };
  bench.calibrate();
  EXPECT_EQ(bench.judge("lazy").reason, Reason::implausible);
  EXPECT_EQ(bench.judge("honest").reason, Reason::better);
  bench.spec.objective.outer_clock = false;
  EXPECT_EQ(bench.judge("lazy").reason, Reason::better);
}

TEST(Gate, AWinnerThatTheBudgetCutsShortGoesOnFromItsPairs) {
  FakeBench bench;
  bench.workload.program = [&](const Occasion& run) { return timed(is_new(run) ? 0.5 : 1); };
  bench.calibrate();
  bench.budget.allow({{8, INFINITY}, {14, INFINITY}});
  const Evaluation cut_short = bench.evaluate({});
  EXPECT_EQ(cut_short.verdict.reason, Reason::out_of_budget);
  EXPECT_EQ(cut_short.pairs.size(), 6);  // a likely winner got the stretched allowance
  bench.budget.allow({{12, INFINITY}});
  EXPECT_EQ(bench.evaluate({.earlier = cut_short.pairs}).verdict.reason, Reason::better);
}

TEST(Gate, AGainThatVanishesWhenTheCodeMovesIsLuck) {
  FakeBench bench;
  const Noise noise = make_noise("gaussian", 1);
  bench.workload.links_programs = true;
  bench.workload.program = [&](const Occasion& run) {
    const bool is_faster =
        run.candidate.tree == "real" || (run.candidate.tree == "lucky" && run.candidate.padding == 0);
    return timed(std::pow(noise(), 0.05) * (is_faster ? 0.9 : 1));
  };
  bench.calibrate();
  EXPECT_EQ(bench.judge("lucky").reason, Reason::lucky_layout);
  EXPECT_EQ(bench.judge("real").reason, Reason::better);
}

TEST(Gate, AFailingBaselineStopsWithItsOutput) {
  FakeBench bench;
  bench.workload.checker = [](const Candidate&, Seed) {
    return Failure{Reason::check_failed, "check exited with status 1", "3 tests failed"};
  };
  EXPECT_THAT([&] { bench.calibrate(); }, testing::ThrowsMessage<Error>(HasSubstr("3 tests failed")));
}

}  // namespace
}  // namespace arbor
