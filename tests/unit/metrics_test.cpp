#include "workload/formats/metrics.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "parsers/targets.h"
#include "support/samples.h"

namespace arbor {
namespace {

using parsers::gzipped;
using testing::HasSubstr;

double value_of(const std::string& output, const std::string& name = "score", const Units& units = {}) {
  const auto reported = read_metrics(output, {name}, units);
  EXPECT_TRUE(reported) << name << " in " << excerpt(output) << ": " << (reported ? "" : reported.error().detail);
  return reported ? reported->metrics.at(name) : NAN;
}

std::string refusal(const std::string& output, const std::string& name = "score", const Units& units = {}) {
  const auto reported = read_metrics(output, {name}, units);
  return reported ? "accepted" : reported.error().detail;
}

TEST(Metrics, ReadsOrdinarySpellings) {
  for (const char* output : {"score: 1234.5",
                             "score=1234.5",
                             "SCORE = 1234.5\r\n",
                             "  Score:\t1234.5 ops/s",
                             "score: 1234.5ms",
                             "score: 1.2345e3",
                             "score: +12345E-1",
                             "score: 1,234.5",
                             "score: 1_234.5",
                             "score: 1'234.5",
                             "\x1b[1;32mscore\x1b[0m: \x1b[1m1234.5\x1b(B\x1b[m",
                             "\xEF\xBB\xBFscore: 1234.5",
                             "[info] score: 1234.5",
                             "2026-01-02T10:11:12Z INFO score: 1234.5",
                             "n=3 score=1234.5 ok=1",
                             "n: 3, score: 1234.5, rest: 2",
                             "10%\r90%\rscore: 1234.5\n",
                             "Score (points): 1234.5",
                             "score: 1234.5 (+/- 3)",
                             "score: 1234.5.",
                             "score: 1234.5\nscore: 1234.50",
                             "warm-up score: 3\nscore: 1234.5\nmax_score: 9",
                             "{\"score\": 1234.5}",
                             "log {a}\n{\n \"Score\": \"1234.5\",\n \"x\": NaN\n}\ndone",
                             "result: {\"score\": 1234.5, \"error\": null}",
                             "{'score': 1234.5}",
                             "{\"metrics\": {\"score\": 1234.5}}",
                             "error: 0.01\nscore: 1234.5"}) {
    EXPECT_DOUBLE_EQ(value_of(output), 1234.5) << output;
  }
  EXPECT_EQ(value_of("score: 1,234,567"), 1234567);
  EXPECT_EQ(value_of("score: 12,500 ops"), 12500);
  EXPECT_EQ(value_of("score: -.5"), -0.5);
  EXPECT_EQ(value_of("score: 0.001 234"), 0.001);
  EXPECT_EQ(value_of("P99 latency (ms): 7", "p99_latency_ms"), 7);
  EXPECT_EQ(value_of("time: 7", "bench/time"), 7);
  EXPECT_EQ(value_of("score: 1m30.5s"), 90.5);
}

TEST(Metrics, ConvertsToTheBaselinesUnit) {
  EXPECT_DOUBLE_EQ(value_of("score: 950 ms", "score", {{"score", "s"}}), 0.95);
  EXPECT_DOUBLE_EQ(value_of("score: 1.5 GB/s", "score", {{"score", "MB/s"}}), 1500);
  EXPECT_THAT(refusal("score: 5 apples", "score", {{"score", "ms"}}), HasSubstr("one unit"));
}

TEST(Metrics, NamesTheMetricThatIsNoNumber) {
  for (const char* output : {"score: nan", "score: -NaN", "{\"score\": NaN}"})
    EXPECT_EQ(refusal(output), "\"score\" is NaN");
  for (const char* output : {"score: inf", "score: 1e999", "{\"score\": -Infinity}"})
    EXPECT_EQ(refusal(output), "\"score\" is infinite");
  for (const char* output : {"", "score: info", "{\"score\": null}", "scores: 3"})
    EXPECT_THAT(refusal(output), HasSubstr("\"score\" is missing"));
  for (const char* output :
       {"score: 1\nscore: 2", R"({"score": 1, "score": 2})", "score: 1\n{\"score\": 2}", "score: 1\nscore: nan"}) {
    EXPECT_THAT(refusal(output), HasSubstr("\"score\" was reported twice"));
  }
  for (const char* output : {"score: 1,5", "score: 0,125", "score: 1.2.3", "score: 12,34", "score: 1:30", "score: 0x1f",
                             "score: 1.234,5", "score: 1.234.567", "score: 1 234.5", "score: 12,34,567"}) {
    EXPECT_THAT(refusal(output), HasSubstr("ambiguous")) << output;
  }
}

TEST(Metrics, AnErrorWithExitZeroIsNoScore) {
  for (const char* output : {R"({"score": 0, "error": "boom"})", R"({"score": 9, "error": 0.0, "timeout": true})",
                             R"({"score": 9, "success": false})"}) {
    EXPECT_THAT(refusal(output), HasSubstr("exited with 0 but reported"));
  }
  EXPECT_EQ(read_metrics("ERROR: no input\nscore: 0", {"score"}, {})->complaint, "ERROR: no input");
}

TEST(Metrics, AFieldAloneIsTheGeometricMeanOfItsCases) {
  for (const char* output : {"small/ms: 2\nlarge/ms: 8", R"({"small": {"ms": 2}, "large": {"ms": 8}})",
                             R"({"cases": [{"name": "small", "ms": 2}, {"ms": 8, "name": "Large"}]})"}) {
    EXPECT_DOUBLE_EQ(value_of(output, "ms"), 4);
    EXPECT_DOUBLE_EQ(value_of(output, "large/ms"), 8);
  }
  EXPECT_NE(read_metrics("a/ms: 2\nb/ms: 8", {"ms"}, {})->form, read_metrics("a/ms: 2", {"ms"}, {})->form);
}

TEST(Metrics, SurvivesDeepAndBrokenJson) {
  EXPECT_EQ(value_of("{\"a\":" + std::string(100000, '[') + "\nscore: 1"), 1);
  EXPECT_EQ(value_of("{\"a\": \"unclosed\nscore: 1"), 1);
}

TEST(ToolReports, FailedRequestsAndRunsAreNoResult) {
  EXPECT_THAT(refusal(R"({"completed": 0, "output_throughput": 0.0, "mean_ttft_ms": 0.0})", "mean_ttft_ms"),
              HasSubstr("0 of its requests"));
  EXPECT_THAT(refusal(R"({"completed": 7, "num_prompts": 8, "output_throughput": 9})", "output_throughput"),
              HasSubstr("1 failed"));
  EXPECT_THAT(refusal(R"({"results": [{"command": "x", "mean": 1, "exit_codes": [0, null]}]})", "mean"),
              HasSubstr("failed run"));
  EXPECT_THAT(refusal(R"({"benchmarks": [{"name": "a", "time_unit": "ns", "real_time": 0, "error_occurred": true}]})",
                      "real_time"),
              HasSubstr("an error in a"));
  EXPECT_THAT(refusal("BenchmarkA-2 10 5 ns/op\n--- FAIL: BenchmarkB\n", "ns/op"), HasSubstr("FAIL"));
  EXPECT_THAT(refusal("{\n\"results\": [\n{\"command\": \"x\",\n\"mean\": 1,\n", "mean"), HasSubstr("cut off"));
}

TEST(ToolReports, RepetitionsGiveTheirMedianAndAggregatesAreLeftOut) {
  const auto row = [](const char* type, double time) {
    return fmt::format(R"({{"run_name": "a/8", "run_type": "{}", "real_time": {}, "time_unit": "us"}})", type, time);
  };
  const std::string report =
      R"({"benchmarks": [)" +
      join({row("iteration", 1), row("iteration", 9), row("iteration", 2), row("aggregate", 99)}, ",") + "]}";
  EXPECT_EQ(value_of(report, "a/8/real_time"), 2);
  EXPECT_EQ(value_of(gzipped(report), "bench/time"), 2);
  EXPECT_EQ(value_of("Benchmark  Time  CPU  Iterations\n---\nBM_a/8  3 ns  2 ns  100\nBM_a/8  5 ns  2 ns  "
                     "100\nBM_a/8_stddev  9 ns  9 ns  2\n",
                     "real_time"),
            4);
  const std::string go =
      "pkg: x\nBenchmarkA-2 \t10\t 1 ns/op\nBenchmarkA-2 \t10\t 3 ns/op\npkg: y\nBenchmarkA-2 \t10\t 8 ns/op\t5.5 "
      "MB/s\n";
  EXPECT_DOUBLE_EQ(value_of(go, "ns/op"), 4);
  EXPECT_EQ(value_of(go, "y/benchmarka/mb/s"), 5.5);
  EXPECT_DOUBLE_EQ(
      value_of(
          "short time:   [1 ms 2 ms 3 ms]\n change: [-2% -1% +1%]\na long name\n   time:   [7000 µs 8000 µs 9000 µs]\n",
          "short/time"),
      2);
  EXPECT_EQ(value_of("a long name\n   time:   [7 µs 8 µs 9 µs]\n", "a_long_name/time"), 8);
}

TEST_F(Samples, OfResults) {
  EXPECT_NEAR(value_of(sample("vllm-bench-serve/minimax_c4.json"), "output_throughput"), 258.77, 0.01);
  const std::string sglang = sample("sglang-bench-serving/qwen3b_c32.jsonl");
  EXPECT_EQ(value_of(sglang, "mean_e2el_ms"), value_of(sglang, "mean_e2e_latency_ms"));
  EXPECT_GT(value_of(sample("llama-bench/gptoss20b_hip.jsonl"), "pp512/avg_ts"),
            value_of(sample("llama-bench/gptoss20b_hip.jsonl"), "avg_ts"));
  EXPECT_EQ(value_of(sample("lm-eval/results_math.json"), "math_rephrased_full/exact_match"), 0.0004);
  EXPECT_NEAR(value_of(sample("google-benchmark/fib.json"), "fib_10/real_time"), 214.99, 0.01);
  EXPECT_NEAR(value_of(sample("hyperfine/two_commands.json"), "sleep_0.1/mean"), 0.10753, 1e-5);
  EXPECT_GT(value_of(sample("pytest-benchmark/fib.json"), "mean"),
            value_of(sample("pytest-benchmark/fib.json"), "test_fib_10/mean"));
  EXPECT_EQ(value_of(sample("go-bench/fiber.txt"), "benchmark_utils_getoffer/mime_extension_02/ns/op"), 602.1);
  EXPECT_EQ(value_of(sample("criterion/log4rs_stdout.txt"), "file/time"), 323.9);
  EXPECT_GT(value_of(sample("criterion/log4rs_stdout.txt"), "bench/time"), 0);
}

}  // namespace
}  // namespace arbor
