#include "workload/formats/same_output.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "workload/formats/amount.h"
#include "workload/formats/metrics.h"
#include "workload/registry.h"

namespace arbor {
namespace {

using testing::HasSubstr;
using Program = std::function<Run(Seed seed, int run)>;

constexpr const char* k_own_metric = "[objective]\nmetric='ms'\ngoal='min'";

Spec spec_with(const std::string& more) {
  return read_spec("[target]\nbench='x'\n" + more, {});
}

std::optional<std::string> difference(const OutputComparer& outputs, std::string expected, std::string actual) {
  return outputs.difference({.output = std::move(expected)}, {.output = std::move(actual)});
}

OutputComparer taught_by(const Program& program, const std::string& more = "") {
  std::vector<Repeat> repeats;
  int run = 0;
  for (const Seed seed : {1234567, 7654321, 5555555})
    repeats.push_back({seed, program(seed, ++run), program(seed, ++run)});
  OutputComparer outputs(spec_with(more), {});
  outputs.learn(repeats, program(999999, 0), 999999);
  return outputs;
}

TEST(SameOutput, SkipsOnlyIgnoredAndMetricLines) {
  const OutputComparer outputs(spec_with(std::string("ignore_output=['^took ']\n") + k_own_metric), {});
  EXPECT_EQ(difference(outputs, "a\ntook 3\nms: 5\nb\n", "took 9\na\nms: 4\nb\n"), std::nullopt);
  EXPECT_EQ(difference(outputs, "a\nb\n", "a\nc\n"), R"(line 2 has "c" in place of "b")");
  EXPECT_EQ(difference(outputs, "a\nb\n", "a\n"), R"(line 2 has nothing in place of "b")");
  EXPECT_NE(difference(outputs, "ms=5 sum=1\n", "ms=4 sum=2\n"), std::nullopt);
  EXPECT_EQ(difference(outputs, "ms=5 sum=1\n", "ms=4.25 sum=1\n"), std::nullopt);
  EXPECT_NE(difference(outputs, R"({"ms": 5, "hash": "ab3f"})", R"({"ms": 4, "hash": "ab4f"})"), std::nullopt);
  EXPECT_NE(difference(outputs, "a\r\n", "a\n"), std::nullopt);
}

TEST(SameOutput, LinesOfOneShapeAreNotTakenForEachOther) {
  const OutputComparer outputs(spec_with("same_output=true\n[objective]\nmetric='top_1'\ngoal='max'"), {});
  EXPECT_NE(difference(outputs, "top_1: 0.92\ntop_5: 0.97\n", "top_1: 0.93\ntop_5: 0.22\n"), std::nullopt);
  const OutputComparer timed(spec_with(k_own_metric), {});
  EXPECT_EQ(difference(timed, "4 took 5 ms\n7 took 5 ms\n", "4 took 6 ms\n7 took 8 ms\n"), std::nullopt);
  EXPECT_NE(difference(timed, "4 took 5 ms\n7 took 5 ms\n", "4 took 6 ms\n8 took 6 ms\n"), std::nullopt);
}

TEST(LongOutput, GivesWhatItWouldIfItWereShort) {
  std::string log;
  for (int line = 0; line < 10'000; ++line) log += "step: 1 went well, and so did the next\n";
  const std::vector<std::pair<std::string, std::string>> reports{
      {"latency_ms", "\x1b[1mLatency (ms)\x1b[0m: 7\n"},
      {"ms", "small/ms: 2\nlarge/ms: 8\n"},
      {"ms", "{\n  \"small\": {\n    \"ms\": 2\n  },\n  \"large\": {\n    \"ms\": 8\n  }\n}\n"},
      {"time", "goos: linux\nBenchmarkA-2 \t 100 \t 5 ns/op\nBenchmarkB-2 \t 100 \t 9 ns/op\n"}};
  for (const auto& [metric, report] : reports) {
    const Metrics alone = read_metrics(report, {metric}, {}).value().metrics;
    EXPECT_FALSE(alone.empty());
    EXPECT_EQ(read_metrics(fmt::format("{0}{1}{0}", log, report), {metric}, {}).value().metrics, alone) << report;
  }
  EXPECT_FALSE(read_metrics("ms: 1\n" + log + "ms: 2\n" + log, {"ms"}, {}));
  EXPECT_EQ(amounts_in("rows: 1\n" + log + "rows: 2\n" + log, spec_with("")), (Metrics{{"rows", 3}}));
}

TEST(SameOutput, KnowsAMeasurementByItsUnitOrName) {
  const OutputComparer outputs(spec_with(k_own_metric), {});
  EXPECT_EQ(difference(outputs, "sum 7 in 1.2 ms, 80 MB/s\n", "sum 7 in 900 us,   107 MB/s\n"), std::nullopt);
  EXPECT_EQ(difference(outputs, "p99 latency: 12\nops=5\n", "p99 latency: 8\nops=9\n"), std::nullopt);
  EXPECT_NE(difference(outputs, "sum 7 in 1.2 ms\n", "sum 8 in 1.2 ms\n"), std::nullopt);
  EXPECT_NE(difference(outputs, "primes: 12\n", "primes: 8\n"), std::nullopt);
}

TEST(SameOutput, TakesNoAnswerOfATimedProgramForAMeasurement) {
  const OutputComparer outputs(spec_with(""), {});
  EXPECT_EQ(difference(outputs, "done in 0.2 s\n", "done in 0.1 s\n"), std::nullopt);
  EXPECT_NE(difference(outputs, "rate: 0.05\n", "rate: 0.06\n"), std::nullopt);
  EXPECT_NE(difference(outputs, "route A: 35 s\n", "route A: 36 s\n"), std::nullopt);
  EXPECT_NE(difference(outputs, "2026-01-05 10:00:00\n", "2026-01-05 10:00:01\n"), std::nullopt);
}

TEST(SameOutput, LeavesOutWhatVariesAndStillComparesTheRest) {
  const auto printed = [](int answer, int run) {
    const std::string name(3, static_cast<char>('a' + run));
    return arbor::Run{.output = fmt::format("folder /tmp/{}\n{}pid {} gave {}\n", name,
                                            run % 2 == 0 ? "retrying\n" : "", 100 + run, answer)};
  };
  const OutputComparer outputs = taught_by([&](Seed seed, int run) { return printed(seed % 1000, run); });
  EXPECT_TRUE(outputs.pattern().follows_seed);
  EXPECT_EQ(outputs.difference(printed(5, 10), printed(5, 13)), std::nullopt);
  EXPECT_THAT(outputs.difference(printed(5, 10), printed(6, 13)).value_or(""), HasSubstr("gave 6"));
}

TEST(SameOutput, ComparesTheLinesOfThreadsInAnyOrder) {
  const OutputComparer outputs = taught_by([](Seed seed, int run) {
    const std::string left = fmt::format("part 1: {}\n", seed % 7);
    return arbor::Run{.output = run % 2 == 0 ? left + "part 2: 9\n" : "part 2: 9\n" + left};
  });
  EXPECT_EQ(difference(outputs, "part 1: 3\npart 2: 9\n", "part 2: 9\npart 1: 3\n"), std::nullopt);
  EXPECT_NE(difference(outputs, "part 1: 3\npart 2: 9\n", "part 2: 9\npart 1: 4\n"), std::nullopt);
}

TEST(SameOutput, TakesNeitherAnEchoOfTheSeedNorALogsClockForAnAnswer) {
  const auto follows_seed = [](const Program& program) { return taught_by(program).pattern().follows_seed; };
  EXPECT_FALSE(follows_seed([](Seed seed, int) { return arbor::Run{.output = fmt::format("seed {}\n550\n", seed)}; }));
  EXPECT_FALSE(follows_seed(
      [](Seed, int run) { return arbor::Run{.output = fmt::format("10:00:0{} got 550\n", (run + 1) / 2)}; }));
  EXPECT_TRUE(follows_seed([](Seed seed, int) { return arbor::Run{.output = fmt::format("{}\n", seed)}; }));
  EXPECT_FALSE(taught_by([](Seed, int) { return arbor::Run{.output = "done\n"}; }).pattern().has_answer);
}

TEST(SameOutput, FindsAnAnswerAmongAToolsChatterAndOnStandardError) {
  const auto printed = [](int found, int logged, int run) {
    return arbor::Run{
        .output = fmt::format("BenchmarkSum-2 {} 20 ns/op\nfound {}\nFound {} outliers\n", 100 + run, found, run / 5),
        .tool = "go",
        .errors = fmt::format("warning at line {}\nlogged {}\n", run > 9 ? 12 : 10, logged)};
  };
  const OutputComparer outputs = taught_by([&](Seed seed, int run) { return printed(seed % 1000, seed % 999, run); });
  EXPECT_EQ(outputs.difference(printed(1, 2, 0), printed(1, 2, 30)), std::nullopt);
  EXPECT_NE(outputs.difference(printed(1, 2, 0), printed(3, 2, 30)), std::nullopt);
  EXPECT_NE(outputs.difference(printed(1, 2, 0), printed(1, 3, 30)), std::nullopt);
}

TEST(SameOutput, TakesARateThatFollowsTheSeedForAnAnswer) {
  const auto printed = [](int hits, int run) {
    return arbor::Run{.sample = {{{"ms", run}}},
                      .output = fmt::format("hit rate: 0.{}\nspeed: 5\nms: {}\n", hits, run)};
  };
  const OutputComparer outputs = taught_by([&](Seed seed, int run) { return printed(seed % 1000, run); }, k_own_metric);
  EXPECT_EQ(difference(outputs, "hit rate: 0.1\nspeed: 5\n", "hit rate: 0.1\nspeed: 9\n"), std::nullopt);
  EXPECT_NE(outputs.difference(printed(1, 0), printed(2, 0)), std::nullopt);
}

TEST(SameOutput, ComparesWrittenResultsAndNoCode) {
  const auto written = [](int answer, int run) {
    return arbor::Run{.files = {{"out/result.txt", fmt::format("{}\n", answer)},
                                {"main.o", fmt::format("{}", run / 10)},
                                {fmt::format("scratch{}", run), "x"}}};
  };
  const OutputComparer outputs = taught_by([&](Seed seed, int run) { return written(seed % 1000, run); });
  EXPECT_THAT(outputs.pattern().folders, testing::ElementsAre("out"));
  EXPECT_EQ(outputs.difference(written(1, 0), written(1, 20)), std::nullopt);
  EXPECT_THAT(outputs.difference(written(1, 0), written(2, 0)).value_or(""), HasSubstr("out/result.txt"));
  EXPECT_EQ(outputs.difference(written(1, 0), {}), "it does not write out/result.txt");
}

}  // namespace
}  // namespace arbor
