#include <gmock/gmock.h>

#include "support/fake_servers.h"
#include "support/noise.h"

namespace arbor {
namespace {

using testing::Contains;
using testing::HasSubstr;

TEST(ServerGate, ALuckyStartIsNoGain) {
  for (const std::string& kind : start_noise_kinds()) {
    for (const double start_seconds : {2, 60})
      EXPECT_LE(run_server_trials(kind, 1, start_seconds, 1000).kept, 10) << kind << " " << start_seconds;
  }
}

TEST(ServerGate, ALargeGainIsKeptOnFewStartsWhereTheyAreDear) {
  const GateTrials trials = run_server_trials("spikes", 2, 60, 200);
  EXPECT_GE(trials.kept, 190);
  EXPECT_EQ(trials.pairs[100], 3);
  EXPECT_EQ(run_server_trials("spikes", 2, 1, 20).pairs[0], 12);
}

TEST(ServerGate, ServersThatDoNotFitTogetherTakeTurnsInBlocks) {
  FakeServerBench bench("sweep = []");
  bench.servers.has_room_for_both = false;
  bench.servers.throughput = [](const std::string& tree, int64_t) { return tree == "original" ? 100 : 150; };
  bench.calibrate();
  bench.servers.starts = 0;
  const int64_t runs = bench.budget.runs();
  EXPECT_EQ(bench.judge().outcome(), Outcome::kept);
  EXPECT_EQ(bench.budget.runs() - runs, 24);
  EXPECT_LE(bench.servers.starts, 8);
  EXPECT_EQ(bench.servers.most_at_once, 1);
}

TEST(ServerGate, StartsThatAreDearBesideARunGetMoreRunsUnlessRunsAreCounted) {
  for (const bool counts_runs : {false, true}) {
    FakeServerBench bench("sweep = []");
    if (counts_runs) bench.spec.budget.runs = 1000;
    bench.servers.start_seconds = 120;
    bench.servers.throughput = [](const std::string& tree, int64_t) { return tree == "original" ? 100 : 150; };
    bench.calibrate();
    const int64_t runs = bench.budget.runs();
    EXPECT_EQ(bench.judge().effect->pairs, 4);
    EXPECT_EQ(bench.budget.runs() - runs, counts_runs ? 24 : 4 * 12);
  }
}

TEST(ServerGate, AFourfoldGainTakesTwoStartsOfEachSideAndStartsThatDifferByLuckAreNoGain) {
  FakeServerBench bench("sweep = []");
  std::mt19937_64 random(1);
  bench.servers.luck_of_start = [&] { return std::uniform_real_distribution(0.9, 1.1)(random); };
  bench.servers.throughput = [](const std::string& tree, int64_t) { return tree == "fast" ? 400 : 100; };
  bench.calibrate();
  bench.servers.starts = 0;
  const int64_t runs = bench.budget.runs();
  EXPECT_EQ(bench.judge("fast").outcome(), Outcome::kept);
  EXPECT_EQ(bench.servers.starts, 3);  // the incumbent was up
  EXPECT_EQ(bench.budget.runs() - runs, 8);
  for (int trial = 0; trial < 20; ++trial) EXPECT_NE(bench.judge("same").outcome(), Outcome::kept);
}

TEST(ServerGate, PairsFromBeforeAResumeAreFollowedByOneWhoseAnswersCanBeAudited) {
  FakeServerBench bench("sweep = []");
  bench.servers.throughput = [](const std::string& tree, int64_t) { return tree == "original" ? 100 : 150; };
  bench.calibrate();
  const Evaluation first = bench.evaluate({});
  ASSERT_EQ(first.verdict.outcome(), Outcome::kept);
  const int64_t runs = bench.budget.runs();
  EXPECT_EQ(bench.evaluate({.earlier = first.pairs}).verdict.outcome(), Outcome::kept);
  EXPECT_EQ(bench.budget.runs() - runs, bench.baseline.pair_runs());
}

// Better at the load's concurrency and above, and worse for a lone user.
Verdict judge_batching(const std::string& load) {
  FakeServerBench bench("concurrency = 8\nsweep = [1, 32]\n" + load);
  bench.servers.throughput = [](const std::string& tree, int64_t concurrency) {
    return tree == "original" ? 100 : concurrency == 1 ? 80 : 150;
  };
  bench.calibrate();
  return bench.judge();
}

TEST(Sweep, ALossElsewhereIsReportedOrRefused) {
  const Verdict reported = judge_batching("");
  EXPECT_EQ(reported.outcome(), Outcome::kept);
  EXPECT_THAT(reported.notes,
              Contains(HasSubstr("at a concurrency of 1, it loses in output_throughput_per_gpu: -20.0%")));
  ASSERT_EQ(reported.frontier.size(), 3);
  EXPECT_EQ(reported.frontier[2].after.at("output_throughput_per_gpu"), 150);
  EXPECT_EQ(reported.frontier[2].loss, "");
  EXPECT_EQ(judge_batching("sweep_losses = 'refuse'").reason, Reason::loses_elsewhere);
}

TEST(Sweep, ACrashAtAnotherPointIsALossUnlessTheIncumbentCannotServeItEither) {
  for (const bool both_fail : {false, true}) {
    FakeServerBench bench("concurrency = 8\nsweep = [64]\nsweep_losses = 'refuse'");
    bench.servers.throughput = [&](const std::string& tree, int64_t concurrency) -> Attempt<double> {
      if (concurrency == 64 && (both_fail || tree != "original"))
        return tl::unexpected(Failure{Reason::out_of_memory, "full"});
      return tree == "original" ? 100 : 150;
    };
    bench.calibrate();
    for (int trial = 0; trial < 8; ++trial)  // whichever side goes first
      EXPECT_EQ(bench.judge().reason, both_fail ? Reason::better : Reason::loses_elsewhere);
  }
}

}  // namespace
}  // namespace arbor
