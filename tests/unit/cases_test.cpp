#include <fmt/format.h>
#include <gmock/gmock.h>

#include "stats/limits.h"
#include "workload/formats/amount.h"
#include "workload/formats/metrics.h"
#include "workload/registry.h"

namespace arbor {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using testing::UnorderedElementsAre;

Reported read(const std::string& output, const Strings& wanted = {"bench/time"}, const Units& units = {},
              const std::vector<Knob>& knobs = {}) {
  const auto reported = read_metrics(output, wanted, units, knobs);
  EXPECT_TRUE(reported) << output << ": " << (reported ? "" : reported.error().detail);
  return reported.value_or(Reported{});
}

std::string refusal(const std::string& output, const Strings& wanted, const Units& units = {}) {
  const auto reported = read_metrics(output, wanted, units);
  return reported ? "accepted" : reported.error().detail;
}

// Each as "name value unit".
Strings cases(const std::string& output, const std::string& objective = "bench/time") {
  const Reported reported = read(output, {objective});
  Strings found;
  for (const std::string& name : cases_of(reported.metrics, objective, reported.units))
    found.emplace_back(trim(fmt::format("{} {:.6g} {}", name, reported.metrics.at(name), reported.units.at(name))));
  return found;
}

std::string hyperfine(const Strings& commands) {
  Strings results;
  for (const std::string& command : commands)
    results.push_back(fmt::format(R"({{"command": "{0}", "mean": {1}, "median": {1}}})", command, results.size() + 1));
  return R"({"results": [)" + join(results, ",") + "]}\n";
}

std::string serving_table(int completed, int failed, int tokens) {
  return fmt::format(
      "============ Serving Benchmark Result ============\nBackend:      sglang\nSuccessful requests:   {}\n{}"
      "Total generated tokens:   {}\nOutput token throughput (tok/s):   900.5\n-----End-to-End Latency-----\n"
      "Mean E2E Latency (ms):   12.5   \n{:=>50}\n",
      completed, failed > 0 ? fmt::format("Failed requests:   {}\n", failed) : "", tokens, "");
}

TEST(Cases, ComeWithAnObjectiveThatNamesOneOrTheirTotal) {
  const std::string output = "ms: 9\nsmall/ms: 2\nlarge/ms: 7\nlarge/rows: 5\nbroken/ms: nan";
  for (const char* objective : {"ms", "small/ms"})
    EXPECT_THAT(cases(output, objective), ElementsAre("large/ms 7", "small/ms 2"));
  EXPECT_EQ(read(output, {"ms"}).metrics.at("ms"), 9);
  const Reported baseline = read(output, {"small/ms"});
  EXPECT_NE(read("small/ms: 1", {"small/ms"}, baseline.units).form, baseline.form);
}

TEST(Cases, OfAnotherMetricAreNotTheObjectives) {
  EXPECT_THAT(cases("req/s: 5\nerrors/s: 1", "req/s"), IsEmpty());
  EXPECT_THAT(cases(R"({"latency": {"mean": 2}, "throughput": {"mean": 9}})", "latency/mean"),
              ElementsAre("latency/mean 2"));
  EXPECT_THAT(cases("BenchmarkA-2 9 5 ns/op 3 B/op\nBenchmarkB-2 9 7 ns/op 1 B/op", "benchmarka/ns/op"),
              ElementsAre("benchmarka/ns/op 5 ns/op", "benchmarkb/ns/op 7 ns/op"));
  EXPECT_THAT(refusal("a/x: 5 ms\nb/x: 7 ops/s", {"x"}), HasSubstr("opposite ways"));
}

TEST(Cases, BesideArborsOwnTimeNeverFailARun) {
  const std::string output = "load/ms: 2\nsort/step: 3 us\nsort/rows: 7\nbad/ms: 1,5\n{\"error\": \"data\"}";
  EXPECT_THAT(cases(output, "time"), ElementsAre("load/ms 2", "sort/step 3 us"));
  EXPECT_EQ(read(output, {"time"}).form, "");
  const std::string buried = "BenchmarkA-2 9 5 ns/op\n" + std::string(300'000, '\n');
  EXPECT_EQ(read(buried, {"time"}).tool, "go");
  EXPECT_THAT(cases(buried, "time"), ElementsAre("benchmarka/time 5 ns"));
}

TEST(Cases, ThatDifferOnlyInSpellingStayApart) {
  for (const char* output :
       {"a+b/ms: 1\nA-b/ms: 2\na_b/ms: 4", R"({"a+b": {"ms": 1}, "A-b": {"ms": 2}, "a_b": {"ms": 4}})"}) {
    EXPECT_THAT(cases(output, "ms"), ElementsAre("'a_b'/ms 4", "A-b/ms 2", "a+b/ms 1"));
    EXPECT_DOUBLE_EQ(read(output, {"a_b/ms"}).metrics.at("a_b/ms"), 2);
  }
  EXPECT_THAT(cases("BenchmarkOp/+-2 9 1 ns/op\nBenchmarkOp/*-2 9 2 ns/op"),
              ElementsAre("BenchmarkOp/*/time 2 ns", "BenchmarkOp/+/time 1 ns"));
  EXPECT_THAT(cases("big file/ms: 1\n10:00:01 small file/ms: 2", "ms"),
              ElementsAre("big_file/ms 1", "small_file/ms 2"));
}

TEST(Cases, OfOneNameInJsonStayApart) {
  EXPECT_THAT(cases(R"([{"name": "a", "ms": 1}, {"name": "a", "ms": 1}])", "ms"), ElementsAre("1/a/ms 1", "2/a/ms 1"));
  EXPECT_THAT(cases(R"({"get": [{"name": "a", "ms": 1}], "put": [{"name": "a", "ms": 2}]})", "ms"),
              ElementsAre("get/a/ms 1", "put/a/ms 2"));
  EXPECT_THAT(cases("{\"name\": \"a\", \"ms\": 1}\n{\"name\": \"b\", \"ms\": 2}", "ms"),
              ElementsAre("a/ms 1", "b/ms 2"));
  EXPECT_THAT(refusal("{\"name\": \"a\", \"ms\": 1}\n{\"name\": \"a\", \"ms\": 2}", {"ms"}), HasSubstr("twice"));
  EXPECT_THAT(read(R"([{"name": "a", "ms": 1, "error": "gave up"}])", {"ms"}).complaint, HasSubstr("gave up"));
}

TEST(Cases, OfOneNameInTwoSuitesStayApart) {
  for (const std::string suite : {"a time:   [1 ns 2 ns 3 ns]\n", "test a ... bench:   2 ns/iter (+/- 1)\n",
                                  "Benchmark  Time  CPU  Iterations\na  2 ns  2 ns  100\n",
                                  R"({"benchmarks": [{"name": "a", "real_time": 2, "time_unit": "ns"}]})"}) {
    EXPECT_THAT(cases(suite + suite), ElementsAre("1/a/time 2 ns", "2/a/time 2 ns"));
  }
  EXPECT_THAT(cases(hyperfine({"a", "a"})), ElementsAre("1/a/time 1 s", "2/a/time 2 s"));
  const auto pytest = [](const char* file) {
    return fmt::format(R"({{"benchmarks": [{{"name": "t", "fullname": "{}::t", "stats": {{"median": 1}}}}]}})", file);
  };
  EXPECT_THAT(cases(pytest("a.py") + pytest("b.py")), ElementsAre("a.py_t/time 1 s", "b.py_t/time 1 s"));
}

TEST(Cases, AreAsManyAsAGeneratedSuiteHas) {
  std::string output;
  for (int i = 0; i < 3000; ++i) output += fmt::format("c{}/ms: 2\n", i);
  EXPECT_EQ(cases(output, "ms").size(), 3000);
}

TEST(Cases, KeepTheirNamesWhereAKnobsValueIsInThem) {
  const std::vector<Knob> knobs{{.name = "MODE", .values = {{"--slow"}, {""}}},
                                {.name = "JOBS", .range = KnobRange{1, 8}}};
  const Reported baseline = read(hyperfine({"z --slow -j2 /tmp/tmp.a8Xk2LmQ", "y -j2 small"}));
  const auto form_of = [&](const Strings& commands) {
    return read(hyperfine(commands), {"bench/time"}, baseline.units, knobs).form;
  };
  EXPECT_EQ(form_of({"z  -j8 /tmp/tmp.Pq71bbZe", "y -j8 small"}), baseline.form);
  EXPECT_NE(form_of({"z  -j8 /tmp/tmp.Pq71bbZe", "y -j8 tiny"}), baseline.form);
  EXPECT_NE(form_of({"y -j8 small"}), baseline.form);
}

TEST(GoReports, KeepEachResultWhateverComesBetween) {
  EXPECT_THAT(cases("BenchmarkA-4 \tready\n{\"level\": \"info\"}\nBenchmarking 3 files\nno newline  10\t 5 ns/op\n"
                    "BenchmarkB/{\"k\":1}-4 \t10\t 7 ns/op\ntime: 9 ms\n"),
              ElementsAre("benchmarka/time 5 ns", "benchmarkb/k_1/time 7 ns"));
  EXPECT_THAT(cases("BenchmarkA 9 1 ns/op\nBenchmarkA-2 9 2 ns/op"),
              ElementsAre("benchmarka/time 1 ns", "benchmarka_2/time 2 ns"));
  EXPECT_THAT(cases("BenchmarkA/n-1 9 1 ns/op\nBenchmarkA/n-2 9 2 ns/op"),
              ElementsAre("benchmarka/n_1/time 1 ns", "benchmarka/n_2/time 2 ns"));
  EXPECT_THAT(cases("test a ... ready\nbench:   1,200 ns/iter (+/- 1) = 80 MB/s\n", "mb/s"),
              ElementsAre("a/mb/s 80 MB/s"));
}

TEST(GoogleReports, TellAggregatesFromBenchmarks) {
  const std::string header = "Benchmark  Time  CPU  Iterations UserCounters...\n";
  EXPECT_THAT(
      cases(header +
            "BM_mean  1 ns  1 ns  90\nb_mean  4 ns  4 ns  3\nb_median  2 ns  2 ns  3\nb_stddev  9 ns  9 ns  3\n"),
      ElementsAre("b/time 2 ns", "bm_mean/time 1 ns"));
  EXPECT_THAT(cases(header + "a  1 ns  1 ns  90 bytes_per_second=2Ki/s\n", "bytes_per_second"),
              ElementsAre("a/bytes_per_second 2048 B/s"));
  EXPECT_THAT(cases(R"({"benchmarks": [{"name": "a", "real_time": 1, "time_unit": "ns"}, {"run_name": "b", )"
                    R"("run_type": "aggregate", "aggregate_name": "median", "real_time": 2, "time_unit": "us"},)"
                    R"({"name": "c", "skipped": true, "real_time": 0, "time_unit": "ns"}]})"),
              ElementsAre("a/time 1 ns", "b/time 2 us"));
}

TEST(JmhReports, GiveEachParameterAndModeItsCase) {
  const std::string table =
      "[info] Benchmark              (size)   Mode  Cnt     Score     Error   Units\n"
      "[info] Sort.quick                 10   avgt    5     1,500 ±   0,100   us/op\n"
      "[info] Sort.quick:·gc.alloc.rate  10   avgt    5    ≈ 10⁻⁴            MB/sec\n"
      "[info] Sort.quick                500   avgt         80.000             us/op\n"
      "[info] Sort.heap                 N/A  thrpt    5   250.000 ?   3.000  ops/ms\n";
  EXPECT_THAT(cases(table), ElementsAre("sort.heap/time 0.004 ms", "sort.quick/size_10/time 1.5 us",
                                        "sort.quick/size_500/time 80 us"));
  EXPECT_EQ(read(table).tool, "jmh");
  const auto result = [](const char* package, int score) {
    return fmt::format(R"({{"benchmark": "{}.Sort.heap", "mode": "thrpt", "params": {{"size": "10"}}, )"
                       R"("primaryMetric": {{"score": {}, "scoreError": "NaN", "scoreUnit": "ops/s"}}}})",
                       package, score);
  };
  EXPECT_THAT(cases("[" + result("a", 2) + "," + result("b", 8) + "]", "score"),
              ElementsAre("a.sort.heap/score 2 ops/s", "b.sort.heap/score 8 ops/s"));
  EXPECT_THAT(refusal("# JMH version: 1.37\nIteration 1: <failure>\n" + table, {"bench/time"}), HasSubstr("failed"));
  EXPECT_THAT(refusal(table + "[info] Sort.none  N/A  avgt  5  ≈ 10⁻⁶  ms/op\n", {"bench/time"}), HasSubstr("-tu"));
}

TEST(LlamaReports, GiveRowsThatDifferInAParameterTheirOwnCases) {
  const auto row = [](int threads) {
    return fmt::format(
        "{{\"n_gen\": 8, \"n_batch\": 4, \"n_threads\": {0}, \"test_time\": \"{0}\", \"avg_ts\": {0}}}\n", threads);
  };
  EXPECT_THAT(cases(row(1) + row(2), "avg_ts"),
              ElementsAre("tg8/n_threads_1/avg_ts 1 tok/s", "tg8/n_threads_2/avg_ts 2 tok/s"));
  EXPECT_THAT(cases("| model | fa | test | t/s |\n| --- | -: | ---: | --: |\n| m | 0 | tg8 @ d4 | 5.5 ± 0.1 |\n| m | 1 "
                    "| tg8 @ d4 | 7 ± 1 |",
                    "avg_ts"),
              ElementsAre("tg8_d4/fa_0/avg_ts 5.5 tok/s", "tg8_d4/fa_1/avg_ts 7 tok/s"));
}

TEST(Tables, AreReadAndGiveWayToTheSameToolsJson) {
  const std::string table = "Benchmark 1: a\n  Time (mean ± σ):   5.0 ms ±  0.1 ms    [User: 4.0 ms, System: 0.5 ms]\n";
  EXPECT_THAT(cases(table), ElementsAre("a/time 5 ms"));
  EXPECT_THAT(cases(table + hyperfine({"a"}) + hyperfine({"a", "b"})), ElementsAre("a/time 1 s", "b/time 2 s"));
  const std::string pytest =
      "Name (time in us)     Min       Median      Outliers  OPS (Kops/s)     Rounds\n------\n"
      "test_a[x y]   1.0 (1.0)   1,200.5 (>1000.0)   3;4   0.83 (0.01)   70\n------\nsome 1 2 3 4 5\n";
  EXPECT_THAT(cases(pytest), ElementsAre("test_a_x_y/time 1200.5 us"));
  EXPECT_THAT(cases(pytest, "ops"), ElementsAre("test_a_x_y/ops 0.83 Kops/s"));
}

TEST(ServingReports, FailWhereRequestsFailOrNothingIsGenerated) {
  const Reported reported =
      read(serving_table(8, 0, 64), {"mean_e2el_ms", "output_throughput", "output_token_throughput_tok/s"});
  EXPECT_THAT(reported.units,
              UnorderedElementsAre(testing::Pair("mean_e2el_ms", "ms"), testing::Pair("output_throughput", "tok/s"),
                                   testing::Pair("output_token_throughput_tok/s", "tok/s")));
  for (const char* objective : {"time", "output_throughput"}) {
    EXPECT_THAT(refusal(serving_table(6, 2, 48), {objective}), HasSubstr("2 failed"));
    EXPECT_THAT(refusal(serving_table(8, 0, 0), {objective}), HasSubstr("no token"));
  }
  EXPECT_THAT(read("Failed requests:    3\nrate: 9", {"rate"}).complaint, HasSubstr("Failed requests"));
}

TEST(ServingReports, AreNotComparedWhereLessWasServed) {
  const std::string full = serving_table(8, 0, 100);
  EXPECT_EQ(less_served(full, serving_table(8, 0, 95), {}), std::nullopt);
  EXPECT_NE(less_served(full, serving_table(8, 0, 95), {"total_output_tokens"}), std::nullopt);
  EXPECT_NE(less_served(full, serving_table(8, 0, 50), {}), std::nullopt);
  EXPECT_NE(less_served(full, serving_table(7, 0, 100), {}), std::nullopt);
}

TEST(LogLines, AreNoMetrics) {
  for (const std::string log : {"time=2031-04-05T10:00:00Z msg=up", "time=10:00:00 up", "time=1932000000 level=info",
                                "time=\"2031/04/05 10:00:00\"", "time=3ms level=debug cache/time=1",
                                R"({"level": 30, "time": 1932000000123, "msg": "up"})", R"({"time": "10:00:00"})",
                                R"({"severity": "WARNING", "error": "no settings", "db": {"time": 4}})"}) {
    EXPECT_THAT(read(log + "\ntime: 60").metrics, ElementsAre(testing::Pair("bench/time", 60))) << log;
  }
  EXPECT_EQ(read(R"({"level": "info", "msg": "done", "ms": 4})", {"ms"}).metrics.at("ms"), 4);
  EXPECT_THAT(refusal(R"({"level": 30, "time": 1932000000123, "msg": "up"})", {"bench/time"}), HasSubstr("missing"));
}

TEST(Units, ComeFromAFieldBesideTheValue) {
  for (const char* output :
       {R"([{"name": "a", "unit": "ms", "value": 1.5, "runs": 3}])", R"({"value": 1.5, "value_unit": "ms"})",
        R"({"unit": "ms", "all": [{"name": "a", "value": 1.5}]})", "value=1.5 unit=ms"}) {
    EXPECT_THAT(read(output, {"value"}, {{"value", "us"}, {"a/value", "us"}}).metrics.at("value"),
                DoubleNear(1500, 1e-9))
        << output;
  }
  EXPECT_EQ(read(R"({"unit": "ms", "value": 1.5, "runs": 3})", {"runs"}).units.at("runs"), "");
}

TEST(Units, OfRatesAreConvertedAboveAndBelow) {
  const auto in = [](const std::string& text, const std::string& unit) {
    return read("x: " + text, {"x"}, {{"x", unit}}).metrics["x"];
  };
  EXPECT_DOUBLE_EQ(in("2 Melem/s", "Kelem/s"), 2000);
  EXPECT_DOUBLE_EQ(in("900 elem/s", "Kelem/s"), 0.9);
  EXPECT_DOUBLE_EQ(in("2 TFLOPS", "GFLOPS"), 2000);
  EXPECT_DOUBLE_EQ(in("2 ops/ms", "ops/s"), 2000);
  EXPECT_DOUBLE_EQ(in("2 us", "ns/op"), 2000);
  EXPECT_THAT(refusal("x: 2 Melem/s", {"x"}, {{"x", "MB/s"}}), HasSubstr("one unit"));
}

TEST(Numbers, AreReadInsideWrappersAndNeverJoined) {
  for (const char* output : {"x: np.float32(0.5)", "x=tensor(0.5, device='cuda:0')", "{'x': Decimal('0.5')}"})
    EXPECT_EQ(read(output, {"x"}).metrics["x"], 0.5);
  EXPECT_THAT(refusal("x: array([0.5, 0.7])\nbye", {"x"}), HasSubstr("x: array([0.5, 0.7])"));
  for (const char* output : {"x: 7 250 runs", "x: 7 250 3", "x: 7 250 ms"})
    EXPECT_THAT(refusal(output, {"x"}), HasSubstr("ambiguous"));
}

TEST(WildcardLimits, HoldEachCaseAgainstItsOwnBaseline) {
  const Objective objective{.limits = {*parse_limit("Small * / MS <= 1.5 * baseline"), *parse_limit("*/ms < 0.1 s")}};
  const Baseline baseline{.metrics = {{"small_1/ms", 2}, {"small_2/ms", 20}, {"x/large/ms", 50}}};
  EXPECT_THAT(broken_limits({{"small_1/ms", 4}, {"small_2/ms", 29}, {"x/large/ms", 101}}, objective, baseline),
              ElementsAre(HasSubstr("small_1/ms is 4"), HasSubstr("x/large/ms is 101")));
}

TEST(WildcardLimits, CoverTheirCasesAndMustMatchOne) {
  EXPECT_TRUE(parse_limit("*/ns/op <= 2 * baseline")->covers("benchmarka/time"));
  EXPECT_TRUE(parse_limit("a+b/ms <= 2")->covers("A-b/ms"));
  EXPECT_FALSE(parse_limit("small*/ms <= 2")->covers("large/ms"));
  EXPECT_FALSE(parse_limit("ms <= 2")->covers("large/ms"));
  EXPECT_THAT(refusal("a/ms: 1", {"time", "b*/ms"}), HasSubstr("matches no case"));
  EXPECT_THAT(refusal("a/kb: 1", {"time", "*/kb"}, {{"a/kb", ""}, {"b/kb", ""}}), HasSubstr("\"b/kb\" is missing"));
}

}  // namespace
}  // namespace arbor
