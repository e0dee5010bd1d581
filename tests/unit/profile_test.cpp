#include <fmt/format.h>
#include <gmock/gmock.h>

#include "parsers/targets.h"
#include "profile/ranking.h"
#include "profile/readers.h"
#include "profile/roofline.h"
#include "support/samples.h"

namespace arbor {
namespace {

using parsers::gzipped;
using testing::HasSubstr;

Metrics shares(const std::string& text) {
  Metrics result;
  const Profile profile = read_profile(text).value();
  for (const Bottleneck& bottleneck : profile.bottlenecks) {
    if (bottleneck.share > 0) result[bottleneck.name] = bottleneck.share;
  }
  return result;
}

TEST(Profile, FoldedStacksAreRankedBySelfTime) {
  const std::string text = "main;a;f(int, int) 30\r\nmain;b;f(int, int) 20\r\nmain;a 25\r\n\r\nmain;read_[k] 25\r\n";
  EXPECT_EQ(shares("\xEF\xBB\xBF" + text), (Metrics{{"f(int, int)", 0.5}, {"a", 0.25}, {"read", 0.25}}));
  EXPECT_EQ(read_profile(text)->bottlenecks[0].name, "f(int, int)");
  EXPECT_EQ(read_profile(text)->groups.at("system"), 0.25);
  EXPECT_EQ(shares("m (a.py:1);f (a.py:3) 1\nm (a.py:1);f (a.py:4) 1\n"), (Metrics{{"f (a.py)", 1}}));
}

const Bottleneck& function_in(const Profile& profile, const std::string& name) {
  return *std::ranges::find(profile.bottlenecks, name, &Bottleneck::name);
}

TEST(Profile, StacksGiveInclusiveTimeAndCallersAndCountARecursionOnce) {
  const Profile profile = read_profile("main;walk;walk;walk;leaf 4\nmain;walk 2\nmain;leaf 1\nmain 1\n").value();
  EXPECT_EQ(function_in(profile, "walk").inclusive, 0.75);
  EXPECT_THAT(function_in(profile, "walk").callers, testing::ElementsAre(testing::FieldsAre("main", 0.75)));
  EXPECT_THAT(function_in(profile, "leaf").callers,
              testing::ElementsAre(testing::FieldsAre("walk", 0.5), testing::FieldsAre("main", 0.125)));
  EXPECT_THAT(profile.calls,
              testing::ElementsAre(testing::FieldsAre("main", 0, 1), testing::FieldsAre("walk", 1, 0.75),
                                   testing::FieldsAre("leaf", 2, 0.5), testing::FieldsAre("leaf", 1, 0.125)));
}

TEST(Profile, PythonFramesGiveLinesAndTheHarnessIsSetApart) {
  const std::string above = "process 7:\"python -c \"a;b\"\";run (/v/site-packages/runner.py:5);main (/r/bench.py:2);";
  const Profile profile =
      read_profile(above + "parse (/r/lib/p.py:10) 4\n" + above +
                       "parse (/r/lib/p.py:12);match (/usr/lib/python3.11/re.py:1) 2\n" + above +
                       "choice (/usr/lib/python3.11/random.py:3) 2\n",
                   {"/r", [](const std::string& path) { return path.starts_with("lib/") || path == "random.py"; }})
          .value();
  EXPECT_THAT(function_in(profile, "parse (lib/p.py)").lines,
              testing::ElementsAre(testing::FieldsAre("lib/p.py", 10, 0.5)));
  EXPECT_EQ(profile.harness, 0.25);
  EXPECT_TRUE(function_in(profile, "choice (random.py)").is_harness);
  EXPECT_FALSE(function_in(profile, "match (re.py)").is_harness);
  EXPECT_THAT(profile.calls.at(0), testing::FieldsAre("main (bench.py)", 0, 0.75));
}

TEST(Profile, AServersWaitsAreLeftOutAndNativeFramesFollowPythons) {
  const std::string stacks =
      "run (/r/a.py:1);epoll_wait (libc.so.6) 30\nrun (/r/a.py:1);sched_yield (libc.so.6) 10\n"
      "run (/r/a.py:2);sgemm (/l/libblas.so.3);0x7f12 (/l/libblas.so.3) 30\n";
  const Profile profile = read_profile(stacks, {.root = "/r", .leaves_out_waits = true}).value();
  EXPECT_THAT(profile.calls,
              testing::ElementsAre(testing::FieldsAre("run (a.py)", 0, 1), testing::FieldsAre("sgemm", 1, 1),
                                   testing::FieldsAre("[libblas.so.3]", 2, 1)));
  EXPECT_EQ(profile.groups.at("threads"), 0.25);
  EXPECT_EQ(read_profile(stacks, {}).value().samples, 70);
  const Profile jitted = read_profile("f;0x7f01 (?) 1\nf;0x7f02 (?) 1\n", {}).value();
  EXPECT_EQ(function_in(jitted, "[generated code]").share, 1);
}

TEST(Profile, CodeFromAJitIsNotTheBenchmarksOwnWork) {
  const ProjectFiles project{"/r", [](const std::string& /*path*/) { return true; }};
  EXPECT_EQ(read_profile("[generated code] 8\nrun (/r/vm.py:1) 1\nother 1\n", project).value().harness, 0.1);
}

TEST(Profile, ImportsOfOtherModulesAreOneFunction) {
  const std::string load = ";_load (<frozen importlib._bootstrap>:5);<module> ";
  const std::string own = "<module> (/r/bench.py:1)" + load + "(/r/lib/p.py:1)";
  const Profile profile = read_profile(own + " 1\n" + own + load + "(/usr/lib/python3.11/re.py:1) 3\n",
                                       {"/r", [](const std::string& path) { return path.starts_with("lib/"); }})
                              .value();
  EXPECT_THAT(profile.calls, testing::ElementsAre(testing::FieldsAre("<module> (bench.py)", 0, 1),
                                                  testing::FieldsAre("<module> (lib/p.py)", 1, 1),
                                                  testing::FieldsAre("[importing modules]", 2, 0.75)));
}

TEST(Profile, PerfScriptIsWeighedByPeriod) {
  EXPECT_EQ(
      shares(
          "# header\nmy app 12/13 [001] 5.1: 300 cycles:u:\n\t4a5 _Z1fv+0x1c (/bin/app)\n\t4b0 main (/bin/app)\n\n"
          "my app 12/13 [001] 5.2: 100 cycles:u:\n\t7f0 [unknown] (/lib/libz.so (deleted))\n\t4b0 main (/bin/app)\n"),
      (Metrics{{"f()", 0.75}, {"[libz.so (deleted)]", 0.25}}));
  EXPECT_EQ(
      shares("   app 12 5.1: 1 cpu-clock:  4a5 g(int)+0x1 (/bin/app)\n   app 12 5.2: 3 cpu-clock:  4a9 h (/bin/app)\n"),
      (Metrics{{"g(int)", 0.25}, {"h", 0.75}}));
}

TEST_F(Samples, OfPerfScript) {
  const Metrics found = shares(sample("perf-script/simple_with_header.txt"));
  EXPECT_GT(found.at("beta()"), 0.2);
  EXPECT_GT(found.at("alpha()"), 0.2);
  EXPECT_FALSE(found.contains("__libc_start_main"));
}

TEST(Profile, SaysWhatWasExpected) {
  EXPECT_THAT(read_profile("main;a 3\nmain;b").error(), HasSubstr("line 2"));
  EXPECT_THAT(read_profile("<html>").error(), HasSubstr("folded stacks"));
  EXPECT_THAT(read_profile("").error(), HasSubstr("no samples"));
  EXPECT_THAT(read_profile("PERFILE2").error(), HasSubstr("perf script"));
}

TEST(Profile, NamesFunctionsAsTheirAuthorsDo) {
  EXPECT_EQ(function_name("resize.part.0.cold"), "resize");
  EXPECT_EQ(function_name("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
  EXPECT_EQ(function_name("_RINvNtCscAEuU5ehQ2G_3app3lex4scanlEB4_"), "app::lex::scan::<i32>");
  EXPECT_EQ(function_name("_RMINvC1a1bFGZZZZZZZZZZ_EuEu"), "_RMINvC1a1bFGZZZZZZZZZZ_EuEu");
}

TEST(Profile, ANameThatDoublesAtEachLevelIsCutShort) {
  std::string name = "_Z1f1AIiiE";
  for (const char last : std::string_view("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
    name += fmt::format("S_IS{0}_S{0}_E", last);
  EXPECT_THAT(function_name(name), testing::StartsWith("f(A<int, int>, A<A<int, int>, A<int, int> >, A<A<A<"));
}

TEST(Profile, AnIndentedLineIsNoHeadOfAPerfSample) {
  EXPECT_THAT(read_profile("\tapp 123 1.5: cycles:\n").error(), HasSubstr("line 1 is"));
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

Metrics floors(double compute, double memory, double launch = 0) {
  return {{"a/flops", 1e9},
          {"a/bytes", 1e6},
          {"a/compute_seconds", compute},
          {"a/memory_seconds", memory},
          {"a/launch_seconds", launch}};
}

TEST(Roofline, NamesWhatHoldsAKernelBack) {
  const Metrics second{{"a/seconds", 1}, {"seconds", 1}};
  EXPECT_EQ(describe(roofline_of(second, floors(0.8, 0.1)).value()),
            "compute-bound, at 80% of the roofline (from measured peaks)");
  EXPECT_EQ(roofline_of(second, floors(0.1, 0.6))->bound, Bound::memory);
  EXPECT_EQ(roofline_of(second, floors(0.02, 0.01))->bound, Bound::latency);
  EXPECT_EQ(roofline_of(second, floors(0.3, 0.1, 0.6))->bound, Bound::latency);
  EXPECT_FALSE(roofline_of(second, {}));

  EXPECT_EQ(roofline_of(Counters{85, 30, 20}).bound, Bound::compute);
  EXPECT_EQ(roofline_of(Counters{10, 90, 80}).bound, Bound::memory);
  EXPECT_EQ(roofline_of(Counters{20, 30, 12}).bound, Bound::occupancy);
  EXPECT_EQ(roofline_of(Counters{20, 30, 80}).bound, Bound::latency);
}

TEST(Roofline, FlagsOnlyWhatIsFarBeyondTheHardware) {
  EXPECT_FALSE(beyond_hardware({{"a/seconds", 1}}, floors(1.5, 0.1)));
  EXPECT_THAT(beyond_hardware({{"a/seconds", 1}}, floors(0.1, 9)).value(), HasSubstr("move its data"));
}

}  // namespace
}  // namespace arbor
