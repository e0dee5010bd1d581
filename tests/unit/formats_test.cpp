// The formats of other tools. Real files are read from ../shared/samples, where that is there.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <zlib.h>

#include "profile/readers.h"
#include "workload/metrics.h"

namespace arbor {
namespace {

using testing::HasSubstr;

std::string gzipped(std::string text) {
  z_stream state{};
  deflateInit2(&state, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&state, text.size()), '\0');
  state.next_in = reinterpret_cast<Bytef*>(text.data());
  state.avail_in = text.size();
  state.next_out = reinterpret_cast<Bytef*>(packed.data());
  state.avail_out = packed.size();
  deflate(&state, Z_FINISH);
  packed.resize(state.total_out);
  deflateEnd(&state);
  return packed;
}

double value_of(const std::string& output, const std::string& metric) {
  const auto reported = read_metrics(output, {metric}, {});
  EXPECT_TRUE(reported) << metric << ": " << reported.error().detail;
  return reported ? reported->metrics.at(metric) : -1;
}

std::string refusal(const std::string& output, const std::string& metric) {
  const auto reported = read_metrics(output, {metric}, {});
  return reported ? "accepted" : reported.error().detail;
}

std::string complaint(const std::string& bytes) {
  const auto profile = read_profile(bytes);
  return profile ? "accepted" : profile.error();
}

std::string event(const std::string& kind, const std::string& name, int start, int duration, int thread = 1) {
  return fmt::format(
      R"({{"ph": "X", "cat": "{}", "name": "{}", "pid": 0, "tid": {}, "ts": {}, "dur": {}, "args": {{"a": [1]}}}})",
      kind, name, thread, start, duration);
}

std::string trace(const Strings& events) {
  return R"({"deviceProperties": [{"name": "traceEvents"}], "traceEvents": [)" + join(events, ",\n") +
         R"(], "more": 1})";
}

TEST(Trace, CountsOnlyGpuWorkWithItsIdleTimeAndLaunches) {
  const auto profile =
      read_profile(trace({event("cpu_op", "aten::mm", 0, 900), event("kernel", "sm90_gemm", 0, 30),
                          event("kernel", "ncclAllReduce", 20, 20, 2), event("gpu_user_annotation", "step", 0, 100),
                          R"({"ph": "X", "dur": inf})", event("kernel", "sm90_gemm", 70, 30)}));
  ASSERT_EQ(profile->bottlenecks.size(), 2);
  EXPECT_EQ(profile->bottlenecks[0].launches, 2);
  EXPECT_EQ(profile->groups, (Metrics{{"gemm", 0.75}, {"communication", 0.25}}));
  EXPECT_NEAR(*profile->idle, 0.3, 1e-12);
}

TEST(Trace, WithoutGpuWorkRanksTheHostBySelfTime) {
  const auto profile =
      read_profile(trace({event("cpu_op", "aten::addmm", 10, 70), event("cpu_op", "aten::linear", 0, 100),
                          event("python_function", "wait", 0, 999, 2)}));
  ASSERT_EQ(profile->bottlenecks.size(), 2);
  EXPECT_EQ(profile->bottlenecks[0].name, "aten::addmm");
  EXPECT_DOUBLE_EQ(profile->bottlenecks[0].share, 0.7);
}

TEST(Trace, IsReadAcrossPiecesAndGzipMembers) {
  Strings events;
  for (int i = 0; i < 30'000; ++i) events.push_back(event("kernel", R"(k\"}\\)" + std::string(i % 7, '['), i, 1));
  const std::string text = trace(events);
  for (const std::string& bytes : {text, "\xEF\xBB\xBF" + text, gzipped(text.substr(0, 50)) + gzipped(text.substr(50))})
    EXPECT_EQ(read_profile(bytes)->launches, 30'000);
  EXPECT_THAT(complaint(text.substr(0, text.size() / 2)), HasSubstr("cut off; expected the rest of a PyTorch"));
  EXPECT_THAT(complaint(gzipped(text).substr(0, 5000)), HasSubstr("cut off; expected the rest of a gzip"));
  EXPECT_THAT(complaint(R"({"other": []})"), HasSubstr("traceEvents"));
  EXPECT_THAT(complaint(trace({})), HasSubstr("no timed event"));
}

TEST(KernelTables, AreFoundByTheirHeaders) {
  const std::string nsys =
      "Processing [x.sqlite]...\r\nTime (%),Total Time (ns),Instances,Name\r\n75,300,3,\"flash_fwd<a, "
      "\"\"b\"\">\"\r\n25,100,5,fused_moe\r\n\r\nmore";
  EXPECT_EQ(read_profile(nsys)->bottlenecks[0].name, "flash_fwd<a, \"b\">");
  EXPECT_EQ(read_profile(gzipped(nsys))->groups, (Metrics{{"attention", 0.75}, {"moe", 0.25}}));
  EXPECT_THAT(complaint(nsys.substr(0, nsys.find("<a"))),
              HasSubstr("row 3 is cut off or damaged; expected the CSV of nsys"));
  EXPECT_EQ(
      read_profile("\"Kernel_Name\",\"Start_Timestamp\",\"End_Timestamp\"\nCijk_Alik,0,10\nCijk_Alik,30,40\n")->idle,
      0.5);
  const auto ncu = read_profile(
      "==PROF== Connected\n\"ID\",\"Kernel Name\",\"Metric Name\",\"Metric Unit\",\"Metric Value\",\"Rule Name\"\n"
      "0,a,Duration,usecond,\"1,000\"\n0,a,Memory Throughput,%,85\n0,a,Memory "
      "Throughput,Gbyte/s,9\n1,b,Duration,ms,0.25\n");
  EXPECT_DOUBLE_EQ(ncu->bottlenecks[0].share, 0.8);
  EXPECT_THAT(ncu->diagnosis, HasSubstr("bound by memory"));
  EXPECT_THAT(complaint("a,b\n1,2\n"), HasSubstr("nsys, ncu or rocprof"));
  EXPECT_THAT(complaint(std::string("SQLite format 3\0", 16)), HasSubstr("--format csv"));
  EXPECT_THAT(complaint(std::string("\x89PNG\r\n\x1a\n\0\0", 10)), HasSubstr("Arbor reads"));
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

class Samples : public testing::Test {
 protected:
  void SetUp() override {
    if (!fs::exists(m_folder)) GTEST_SKIP() << "the real samples in ../shared are not there";
  }
  [[nodiscard]] std::string sample(const std::string& name) const { return read_file(m_folder / name); }

 private:
  fs::path m_folder = fs::path(ARBOR_SOURCE_DIR) / "../shared/samples";
};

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

TEST_F(Samples, OfProfiles) {
  const auto kineto = read_profile(sample("kineto/h100_bert_small.json.gz"));
  EXPECT_EQ(kineto->launches, 61);
  EXPECT_GT(kineto->groups.at("gemm"), 0.1);
  const auto nsys = read_profile(sample("nsys/decode_cuda_gpu_kern_sum.csv"));
  EXPECT_NEAR(nsys->bottlenecks[0].share, 0.344, 0.001);
  EXPECT_EQ(nsys->bottlenecks[0].group, "gemm");
  EXPECT_THAT(read_profile(sample("ncu/gemv_speed_of_light.csv"))->diagnosis, HasSubstr("bound by"));
  EXPECT_EQ(read_profile(sample("ncu/kernel2_details.csv"))->launches, 1);
  EXPECT_NEAR(read_profile(sample("rocprofv3/hip_api_stats.csv"))->bottlenecks[0].share, 0.8515, 0.0001);
  EXPECT_THAT(read_profile(sample("pprof/go_simple.prof"))->bottlenecks[0].name, HasSubstr("main."));
}

}  // namespace
}  // namespace arbor
