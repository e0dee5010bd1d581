#include "workload/metrics.h"

#include <gmock/gmock.h>

#include "workload/same_output.h"

namespace arbor {
namespace {

using testing::HasSubstr;

double read(const std::string& output, const std::string& name = "score", const Units& units = {}) {
  const auto reported = read_metrics(output, {name}, units);
  EXPECT_TRUE(reported) << output << ": " << (reported ? "" : reported.error().detail);
  return reported ? reported->metrics.at(name) : NAN;
}

std::string refusal(const std::string& output, const Units& units = {}) {
  const auto reported = read_metrics(output, {"score"}, units);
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
                             "score: 1.234,5",
                             "score: 1 234.5",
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
    EXPECT_DOUBLE_EQ(read(output), 1234.5) << output;
  }
  EXPECT_EQ(read("score: 1,234,567"), 1234567);
  EXPECT_EQ(read("score: 12,500 ops"), 12500);
  EXPECT_EQ(read("score: -.5"), -0.5);
  EXPECT_EQ(read("score: 0.001 234"), 0.001);
  EXPECT_EQ(read("P99 latency (ms): 7", "p99_latency_ms"), 7);
  EXPECT_EQ(read("time: 7", "bench/time"), 7);
  EXPECT_EQ(read("score: 1m30.5s"), 90.5);
}

TEST(Metrics, ConvertsToTheBaselinesUnit) {
  EXPECT_DOUBLE_EQ(read("score: 950 ms", "score", {{"score", "s"}}), 0.95);
  EXPECT_DOUBLE_EQ(read("score: 1.5 GB/s", "score", {{"score", "MB/s"}}), 1500);
  EXPECT_THAT(refusal("score: 5 apples", {{"score", "ms"}}), HasSubstr("one unit"));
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
  for (const char* output :
       {"score: 1,5", "score: 0,125", "score: 1.2.3", "score: 12,34", "score: 1:30", "score: 0x1f"}) {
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
    EXPECT_DOUBLE_EQ(read(output, "ms"), 4);
    EXPECT_DOUBLE_EQ(read(output, "large/ms"), 8);
  }
  EXPECT_NE(read_metrics("a/ms: 2\nb/ms: 8", {"ms"}, {})->form, read_metrics("a/ms: 2", {"ms"}, {})->form);
}

TEST(Metrics, SurvivesDeepAndBrokenJson) {
  EXPECT_EQ(read("{\"a\":" + std::string(100000, '[') + "\nscore: 1"), 1);
  EXPECT_EQ(read("{\"a\": \"unclosed\nscore: 1"), 1);
}

TEST(SameOutput, SkipsOnlyIgnoredAndMetricLines) {
  const OutputComparer outputs(
      parse_spec("[target]\nbench='x'\nignore_output=['^took ']\n[objective]\nmetric='ms'\ngoal='min'", {}));
  EXPECT_EQ(outputs.difference("a\ntook 3\nms: 5\nb\n", "took 9\na\nms: 4\nb\n"), std::nullopt);
  EXPECT_EQ(outputs.difference("a\nb\n", "a\nc\n"), R"(line 2 has "c" in place of "b")");
  EXPECT_EQ(outputs.difference("a\nb\n", "a\n"), R"(line 2 has nothing in place of "b")");
  EXPECT_NE(outputs.difference("ms=5 sum=1\n", "ms=4 sum=2\n"), std::nullopt);
  EXPECT_EQ(outputs.difference("ms=5 sum=1\n", "ms=4.25 sum=1\n"), std::nullopt);
  EXPECT_NE(outputs.difference(R"({"ms": 5, "hash": "ab3f"})", R"({"ms": 4, "hash": "ab4f"})"), std::nullopt);
  EXPECT_NE(outputs.difference("a\r\n", "a\n"), std::nullopt);
}

}  // namespace
}  // namespace arbor
