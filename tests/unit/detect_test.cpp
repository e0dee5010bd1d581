#include <gmock/gmock.h>

#include <memory>

#include "base/error.h"
#include "parsers/targets.h"
#include "setup/init/config_text.h"
#include "setup/init/tool_runner.h"
#include "support/survey.h"
#include "workload/formats/metrics.h"
#include "workload/registry.h"
#include "workload/server/serving.h"

namespace arbor {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr const char* k_main = "int main() {}\n";

// The real tools, which are asked about each set of files only once.
ToolRunner& tools_for(const Files& files) {
  static std::map<Files, std::unique_ptr<ToolRunner>> runners;
  std::unique_ptr<ToolRunner>& runner = runners[files];
  if (runner) return *runner;
  const std::string folder = fmt::format("project {}/", runners.size());
  Strings paths;
  for (const auto& [path, text] : files) {
    parsers::scratch_file(folder + path, text);
    paths.push_back(path);
  }
  runner =
      std::make_unique<ToolRunner>(parsers::scratch_file(folder + "mark", "").parent_path(), paths, Strings(), true);
  return *runner;
}

// On a machine that has pip and every build tool.
Survey equipped(const Files& files) {
  Survey survey = survey_of(files);
  survey.ask = [files](const ToolQuery& query) { return tools_for(files).ask(query); };
  survey.python_packages = {"pip"};
  survey.programs = {looked_for_programs().begin(), looked_for_programs().end()};
  return survey;
}

ConfigProposal found(const Files& files, const Answers& answers = {}) {
  return propose_config(equipped(files), answers);
}

ConfigProposal assumed(const Files& files, const std::string& bench) {
  return propose_config(equipped(files), {.bench = bench}, Guessing::carefully);
}

Spec spec_of(ConfigProposal proposal) {
  if (proposal.bench.command.empty()) proposal.bench.command = "true";
  return read_spec(config_text(proposal), {.root = "/repo", .home = "/home/u"});
}

// As the gate sees the file that is written.
Strings editable(const Files& files, const Answers& answers = {}) {
  const Spec spec = spec_of(found(files, answers));
  Strings paths;
  for (const auto& [path, text] : files) {
    if (spec.is_editable(path)) paths.push_back(path);
  }
  return paths;
}

Files cmake_project() {
  return {{"CMakeLists.txt", R"(
    cmake_minimum_required(VERSION 3.20)
    project(Sorter CXX)  # add_executable(commented_out x.cpp)
    #[[ add_executable(bench_in_a_comment x.cpp) ]]
    option(SORTER_BUILD_TESTS "Tests (slow) too" OFF)
    OPTION(SORTER_BENCHMARKS "" OFF)
    option(SORTER_GUI "" OFF)
    set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
    add_library(sorter src/sort.cpp)
    if(SORTER_GUI OR WIN32)
      add_executable(bench_gui src/sort.cpp)
    endif()
    if(SORTER_BUILD_TESTS)
      enable_testing()
      include(FetchContent)
      FetchContent_Declare(googletest URL /absent/googletest.zip)
      FetchContent_MakeAvailable(googletest)
      add_executable(verify src/sort_test.cpp)
      target_link_libraries(verify GTest::gtest_main)
      add_test(NAME verify COMMAND verify)
    endif()
    add_subdirectory(timing)
  )"},
          {"timing/CMakeLists.txt", R"(
    if(NOT SORTER_BENCHMARKS)
      return()
    endif()
    function(timed source)
      get_filename_component(name "${source}" NAME_WE)
      add_executable(${PROJECT_NAME}_${name} ${source} ../src/sort.cpp)
      target_link_libraries(${PROJECT_NAME}_${name} benchmark::benchmark_main)
    endfunction()
    file(GLOB all *.cpp)
    foreach(source IN LISTS all)
      timed(${source})
    endforeach()
  )"},
          {"timing/large.cpp", "BENCHMARK(BM_Sort);\n"},
          {"src/sort.cpp", "#include \"sort.h\"\n"},
          {"src/sort_win32.cpp", ""},
          {"src/sort.h", ""},
          {"src/sort_test.cpp", k_main},
          {"third_party/lib/lib.c", ""}};
}

TEST(DetectCMake, FollowsOptionsFunctionsAndSubfoldersToAGoogleBenchmark) {
  const ConfigProposal proposal = found(cmake_project());
  EXPECT_EQ(proposal.bench.command, "build/bin/Sorter_large --benchmark_min_time=0.05");
  EXPECT_EQ(proposal.bench.metric, "bench/time");
  EXPECT_THAT(proposal.other_benchmarks, IsEmpty());
  EXPECT_THAT(proposal.setup, AllOf(HasSubstr("=Release"), HasSubstr("-DSORTER_BENCHMARKS=ON"),
                                    HasSubstr("-DSORTER_BUILD_TESTS=ON"), Not(HasSubstr("GUI"))));
  EXPECT_EQ(proposal.build, "cmake --build build -j$(nproc)");
  EXPECT_EQ(proposal.check, "ctest --test-dir build --output-on-failure");
  EXPECT_THAT(editable(cmake_project()), ElementsAre("src/sort.cpp", "src/sort.h"));
}

TEST(DetectCMake, BuildsWhereTheGivenCommandLooksAndOnlyWhatItNeeds) {
  const ConfigProposal proposal = propose_config(
      equipped(cmake_project()), {.bench = "./out/fast/bin/Sorter_large", .check = ""}, Guessing::carefully);
  EXPECT_EQ(proposal.setup, "");
  EXPECT_EQ(proposal.build,
            "cmake -B out/fast -DCMAKE_BUILD_TYPE=Release -DSORTER_BENCHMARKS=ON && cmake --build out/fast -j$(nproc)");
  EXPECT_EQ(proposal.bench.metric, "bench/time");
}

TEST(DetectCMake, TurnsOnOneOfSeveralOptionsThatWouldEachDo) {
  const ConfigProposal proposal = found({{"CMakeLists.txt", R"(
    project(x C)
    option(X_BENCH "" OFF)
    option(X_TESTING "" OFF)
    if(X_BENCH OR X_TESTING)
      add_executable(bench EXCLUDE_FROM_ALL b.c)
    endif())"},
                                         {"b.c", k_main}});
  EXPECT_THAT(proposal.build, AllOf(HasSubstr("Release -DX_TESTING=ON &&"), EndsWith("--target all bench")));
}

TEST(DetectCMake, TakesALoneProgramUnlessItNeedsArguments) {
  Files files{{"CMakeLists.txt", "project(app C)\nadd_executable(${PROJECT_NAME} main.c)"}, {"main.c", k_main}};
  EXPECT_EQ(found(files).bench.command, "build/app");
  EXPECT_THAT(editable(files), ElementsAre("main.c"));
  files["main.c"] = R"(int main() { puts("Usage: app FILE"); })";
  EXPECT_THAT(found(files).missing, Contains("bench"));
  EXPECT_EQ(found(files).other_benchmarks.at(0).command, "build/app");
}

TEST(DetectCMake, SeesWhatOnlyARunOfCMakeShows) {
  const Files files{{"CMakeLists.txt", R"(
    cmake_minimum_required(VERSION 3.20)
    project(p C)
    file(STRINGS names.txt name)
    add_subdirectory(qa)
    add_subdirectory(extra EXCLUDE_FROM_ALL))"},
                    {"names.txt", "bench\n"},
                    {"qa/CMakeLists.txt", "enable_testing()\nadd_test(NAME t COMMAND true)"},
                    {"extra/CMakeLists.txt", R"(
    add_executable(timer timer.c ../sum.c)
    set_target_properties(timer PROPERTIES OUTPUT_NAME ${name}_$<CONFIG> RUNTIME_OUTPUT_DIRECTORY ${CMAKE_SOURCE_DIR}/bin))"},
                    {"extra/timer.c", k_main},
                    {"sum.c", ""}};
  const ConfigProposal proposal = found(files);
  EXPECT_EQ(proposal.bench.command, "bin/bench_Release");
  EXPECT_THAT(proposal.build, EndsWith("--target all timer"));
  EXPECT_EQ(proposal.check, "ctest --test-dir build/qa --output-on-failure");
  EXPECT_EQ(assumed(files, "bin/bench_Release 5").build, proposal.build);
}

TEST(DetectCMake, LeavesOffAnOptionThatFailsAndSaysWhy) {
  const ConfigProposal proposal = found({{"CMakeLists.txt", R"(
    project(p C)
    option(BUILD_TESTS "" OFF)
    add_executable(bench b.c)
    if(BUILD_TESTS)
      message(FATAL_ERROR "install the frobnicator")
    endif())"},
                                         {"b.c", k_main}});
  EXPECT_EQ(proposal.bench.command, "build/bench");
  EXPECT_THAT(proposal.build, Not(HasSubstr("BUILD_TESTS")));
  EXPECT_THAT(proposal.notes, ElementsAre(AllOf(HasSubstr("BUILD_TESTS is left off"), HasSubstr("frobnicator"))));
}

TEST(Detect, TakesTheBuildThatWorksHere) {
  const ConfigProposal proposal = found(
      {{"CMakeLists.txt", "project(p NONE)\nmessage(FATAL_ERROR no)"}, {"Makefile", "all: app"}, {"app.c", k_main}});
  EXPECT_EQ(proposal.build, "make");
  EXPECT_EQ(proposal.bench.command, "./app");
}

TEST(Detect, EndsOnBuildFilesThatAreBrokenOrEndless) {
  const Strings texts{"project(p NONE)\nfunction(f)\nf()\nf()\nendfunction()\nf()",
                      "project(p NONE)\ninclude(CMakeLists.txt)\nadd_subdirectory(.)\nset(a ${a}${a}x)",
                      "if(" + std::string(5000, '(') + "\nforeach(\n\"${",
                      "A = $(A) $(A) $(B\nB := $(A)\ninclude Makefile\n$(A): $(B)\n\t$\n:\n=\n",
                      "subdir('.')\nsubdir('..')\nexecutable(",
                      "[[bench]]\nname = 1\n[package]\nname = 'x'\n[[bin]]",
                      std::string("\0\xff\xfe(\"'", 6),
                      ""};
  for (const char* name : {"CMakeLists.txt", "Makefile", "meson.build", "Cargo.toml", "go.mod", "pyproject.toml",
                           "compose.yml", "serve.sh"}) {
    for (const std::string& text : texts)
      EXPECT_THAT(found({{name, text}, {"lib/a.c", ""}, {"lib/a.py", ""}}).missing, Contains("bench")) << name << text;
  }
}

Files make_project() {
  return {{"Makefile",
           "NAME := app\nGET = curl -O\n.PHONY: all bench test\nall: $(NAME)\n$(NAME): main.o \\\n  sum.o\n\t$(CC) -o "
           "$@ $^\n"
           "verify: verify_test.c sum.c\n\t$(CC) -o $@ $^\ntest: verify\n\t./verify\n"
           "corpus.txt:\n\t$(GET) $(URL)\nbench: $(NAME) corpus.txt\n\t@./$(NAME) corpus.txt\n"},
          {"main.c", k_main},
          {"sum.c", ""},
          {"verify_test.c", k_main}};
}

TEST(DetectMake, BuildsAndFetchesBeforehandWhatItsTasksNeed) {
  const ConfigProposal proposal = found(make_project());
  EXPECT_EQ(proposal.setup, "make corpus.txt");
  EXPECT_EQ(proposal.build, "make all verify");
  EXPECT_EQ(proposal.check, "make test");
  EXPECT_EQ(proposal.bench.command, "make -s bench");
  EXPECT_THAT(editable(make_project()), ElementsAre("main.c", "sum.c"));
}

TEST(DetectMake, RunsTargetsThatOnlyLinkAProgram) {
  const ConfigProposal proposal = found({{"Makefile",
                                          "help:\n\t@echo hello\nbench: b.c lib.c\n\tgcc -o bench $^\n"
                                          "test: t.c lib.c\n\tgcc $^ -o $@\n"},
                                         {"b.c", k_main},
                                         {"t.c", k_main},
                                         {"lib.c", ""}});
  EXPECT_EQ(proposal.build, "make bench test");
  EXPECT_EQ(proposal.bench.command, "./bench");
  EXPECT_EQ(proposal.check, "./test");
  EXPECT_THAT(proposal.edit, ElementsAre("*.c", "*.h", "!b.c", "!t.c"));
}

TEST(DetectMake, SeesProgramsThatFunctionsAndInnerMakefilesName) {
  const Files files{{"Makefile",
                     "P := $(patsubst %.c,out/%,$(wildcard bench_*.c))\nall: $(P)\n\t$(MAKE) -C tool\n"
                     "out/%: %.c\n\tmkdir -p out && $(CC) -o $@ $< lib/*.c\n"},
                    {"bench_sum.c", k_main},
                    {"lib/sum.c", ""},
                    {"tool/Makefile", "tool: main.o\n\t$(CC) $^ -o $@\n"},
                    {"tool/main.c", k_main},
                    {"tool/old.c", ""}};
  EXPECT_EQ(found(files).bench.command, "out/bench_sum");
  EXPECT_EQ(found(files).build, "make");
  EXPECT_THAT(editable(files), ElementsAre("lib/sum.c", "tool/main.c"));
}

Files loose_project() {
  return {{"Makefile", "app: main.c src/sum.c\n\t$(CC) -Iinclude -o $@ $^\n"},
          {"main.c", k_main},
          {"notes.c", ""},
          {"include/p/sum.h", ""},
          {"src/sum.c", "#include <p/sum.h>\n#define TABLE \"table.c\"\n#include TABLE\n"},
          {"src/table.c", ""},
          {"src/win/io.c", ""},
          {"old/sum.c", ""},
          {"old/old.h", ""}};
}

TEST(DetectEdit, CoversNewSourcesAndNoUnbuiltOnes) {
  const ConfigProposal proposal = found(loose_project());
  EXPECT_THAT(proposal.edit, ElementsAre("*.c", "*.h", "include/**", "src/**", "!notes.c", "!src/win/**"));
  for (const char* path : {"fast.c", "fast.h", "src/fast.c"}) EXPECT_TRUE(spec_of(proposal).is_editable(path)) << path;
}

TEST(DetectEdit, GoesByNamesWhereTheBuildMayCompileMore) {
  Files files = loose_project();
  EXPECT_THAT(editable(files, {.build = "make EXTRA=1"}), Contains("src/win/io.c"));
  files["Makefile"] += "\tsh ./plugins.sh\n";
  EXPECT_THAT(editable(files), Contains("src/win/io.c"));
}

TEST(Detect, AssumesABuildOnlyForACommandThatNeedsOne) {
  Files files = make_project();
  files["time.sh"] = "# once ./app\nsleep 1\n";
  files["drive.sh"] = "cd \"$(dirname \"$0\")\"\n./app 100\n";
  files["x.py"] = "print(1)\n";
  for (const char* bench : {"./app 100", "N=3 ./app", "sh drive.sh", "./made-by-a-pattern"})
    EXPECT_EQ(assumed(files, bench).build, "make") << bench;
  for (const char* bench : {"sh time.sh", "python3 x.py", "/bin/true", "gzip -k main.c", "../other/app2"}) {
    const ConfigProposal proposal = assumed(files, bench);
    EXPECT_EQ(proposal.setup + proposal.build + proposal.check, "") << bench;
    EXPECT_THAT(proposal.edit, Not(Contains("sum.c"))) << bench;
  }
  EXPECT_EQ(assumed(files, "./app").unused_check, "make test");
}

TEST(Detect, ReadsBuildFilesHoweverTheyWereSaved) {
  const Files plain = make_project();
  Files files = plain;
  files["Makefile"] = "\xef\xbb\xbf" + replace_all(plain.at("Makefile"), "\n", "\r\n");
  EXPECT_EQ(config_text(found(files)), config_text(found(plain)));
}

TEST(DetectMeson, TurnsOnItsTestsAndStartsASingleBenchmarkDirectly) {
  Files files{{"meson.build", "project('p', 'c')\nlib = library('sum', 'sum.c')\nsubdir('qa') # subdir('gone')\n"},
              {"meson_options.txt", "option('tests', type: 'boolean', value: false)"},
              {"qa/meson.build",
               "t = executable('unit', 'unit.c')\ntest('unit', t)\n"
               "timer = executable('timer', files('timer.c'), link_with: lib)\nbenchmark('sum (big)', timer)\n"},
              {"qa/unit.c", k_main},
              {"qa/timer.c", k_main},
              {"sum.c", ""}};
  const ConfigProposal proposal = found(files);
  EXPECT_EQ(proposal.setup, "meson setup build-release --buildtype=release -Dtests=true");
  EXPECT_EQ(proposal.check, "meson test -C build-release --print-errorlogs");
  EXPECT_EQ(proposal.bench.command, "build-release/qa/timer");
  EXPECT_THAT(editable(files), ElementsAre("sum.c"));
  files["qa/meson.build"] += "benchmark('small', timer, args: ['10'])\n";
  EXPECT_THAT(found(files).bench.command, HasSubstr("--benchmark"));
}

TEST(DetectMeson, KnowsTheProgramsOfAProjectWhoseWrapsAreNotDownloaded) {
  const ConfigProposal proposal = found({{"meson.build",
                                          "project('p', 'c')\nsubproject('z')\nexecutable('bench', 'b.c')\n"
                                          "test('t', executable('unit_test', 't.c'))\n"},
                                         {"subprojects/z.wrap", "[wrap-git]\nurl = /absent/z.git\nrevision = head\n"},
                                         {"b.c", k_main},
                                         {"t.c", k_main}});
  EXPECT_EQ(proposal.bench.command, "build-release/bench");
  EXPECT_THAT(proposal.check, HasSubstr("meson test"));
  EXPECT_THAT(proposal.notes, ElementsAre(HasSubstr("--no-sandbox")));
}

TEST(DetectCargo, FindsCriterionInAWorkspace) {
  const Files files{
      {"Cargo.toml", "[workspace]\nmembers = ['crates/*']\n"},
      {"crates/core/Cargo.toml",
       "[package]\nname = 'core2'\nversion = '1.0.0'\n[features]\nsimd = []\n[dev-dependencies]\ncriterion = '0.5'\n"
       "[[bench]]\nname = 'speed'\npath = 'timing.rs'\nharness = false\nrequired-features = ['simd']\n"},
      {"crates/core/timing.rs", "criterion_main!(all);"},
      {"crates/core/build.rs", ""},
      {"retired/src/lib.rs", ""},
      {"crates/core/src/lib.rs", ""},
      {"crates/core/src/more.rs", ""},
      {"crates/core/tests/all.rs", "#[test]\nfn works() {}"}};
  const ConfigProposal proposal = found(files);
  EXPECT_EQ(proposal.setup, "cargo fetch");
  EXPECT_THAT(proposal.bench.command, testing::StartsWith("cargo bench -p core2 --bench speed --features simd -- "));
  EXPECT_THAT(proposal.build, HasSubstr("--features simd --no-run && cargo test --release --no-run"));
  EXPECT_EQ(proposal.bench.metric, "bench/time");
  EXPECT_THAT(editable(files), ElementsAre("crates/core/src/lib.rs", "crates/core/src/more.rs"));
  EXPECT_THAT(proposal.edit, ElementsAre("crates/core/src/**"));
}

TEST(DetectCargo, BuildsWhatTheGivenCommandRuns) {
  const Files files{{"Cargo.toml", "[package]\nname = 'app'\nversion = '1.0.0'\n[dependencies]\n"},
                    {"src/main.rs", "fn main() {}"}};
  EXPECT_EQ(found(files).setup, "");
  EXPECT_EQ(found(files).bench.command, "target/release/app");
  EXPECT_EQ(assumed(files, "./target/release/app 5").build, "cargo build --release");
  EXPECT_EQ(assumed(files, "target/debug/examples/x").build, "cargo build --example x");
  EXPECT_EQ(assumed(files, "cargo run --release --bin app -- -p 5").build, "cargo build --release --bin app");
}

TEST(DetectCargo, ProposesUnstableBenchmarksInAFormThatIsRead) {
  const ConfigProposal proposal = found({{"Cargo.toml", "[package]\nname = 'a'\nversion = '1.0.0'"},
                                         {"src/lib.rs", ""},
                                         {"benches/b.rs", "#![feature(test)]"}});
  EXPECT_EQ(proposal.bench.command, "RUSTC_BOOTSTRAP=1 cargo bench --bench b");
  const auto reported = read_metrics(
      "running 2 tests\ntest m::short ... bench:          10.00 ns/iter (+/- 1.00)\n"
      "test m::long  ... bench:       1,000 ns/iter (+/- 70) = 5 MB/s\n\ntest result: ok. 0 passed; 0 failed\n",
      {proposal.bench.metric}, {});
  EXPECT_NEAR(reported.value().metrics.at("bench/time"), 100, 1e-9);
}

Files go_project(const std::string& top = "") {
  return {{top + "go.mod", "module example.com/m/v2\n\nrequire example.com/d v1.0.0\n"},
          {top + "m.go", "package m"},
          {top + "m_test.go", "func TestM(t *testing.T) {}"},
          {top + "scan/scan.go", "package scan"},
          {top + "scan/more.go", "package scan"},
          {top + "scan/scan_test.go", "func BenchmarkScan(b *testing.B) {}"},
          {top + "cmd/tool/main.go", "package main\nfunc main() {}"},
          {top + "Makefile", "lint:\n\tgo vet ./...\n"}};
}

TEST(DetectGo, BenchmarksOnlyThePackagesThatHaveSome) {
  const ConfigProposal proposal = found(go_project());
  EXPECT_EQ(proposal.setup, "go mod download");
  EXPECT_EQ(proposal.check, "go test ./...");
  EXPECT_EQ(proposal.build, "go test -c -o scan/bench.test ./scan");
  EXPECT_EQ(proposal.bench.command, "cd scan && ./bench.test -test.run '^$' -test.bench . -test.benchtime 100ms");
  Files several = go_project();
  several["m_test.go"] = "package m\nfunc BenchmarkM(b *testing.B) {}";
  EXPECT_EQ(found(several).bench.command, "go test -run '^$' -bench . -benchtime 100ms . ./scan");
  EXPECT_THAT(editable(go_project()), ElementsAre("cmd/tool/main.go", "m.go", "scan/more.go", "scan/scan.go"));
  EXPECT_FALSE(spec_of(proposal).is_editable("scan/new_test.go"));
  EXPECT_EQ(assumed(go_project(), "./tool x").build, "go build -o tool ./cmd/tool");
  const ConfigProposal given = assumed(go_project(), "go test -bench=Scan ./scan");
  EXPECT_EQ(given.bench.metric, "bench/time");
  EXPECT_EQ(given.check, "go test ./...");
}

TEST(Detect, FindsAProjectInAFolder) {
  const ConfigProposal proposal = found(go_project("back end/"));
  EXPECT_EQ(proposal.check, "cd 'back end' && go test ./...");
  EXPECT_THAT(proposal.caches, Contains("~/.cache/go-build"));
  EXPECT_THAT(editable(go_project("back end/")),
              AllOf(Contains("back end/scan/scan.go"), Not(Contains("back end/scan/scan_test.go"))));
}

ConfigProposal found_from(const std::string& folder, const Files& files) {
  Survey survey = equipped(files);
  survey.current_folder = folder;
  return propose_config(survey, {});
}

TEST(Detect, TakesTheProjectThatTheUserStandsIn) {
  Files files = go_project("a/b/mine/");
  files.merge(go_project("other/"));
  files.insert({{"other/bench.sh", "#!/bin/sh\ngo run ."}, {"setup.py", ""}, {"check.sh", "other/run"}});
  for (const char* folder : {"a/b/mine", "a/b/mine/scan"}) {
    const ConfigProposal proposal = found_from(folder, files);
    EXPECT_THAT(proposal.bench.command, testing::StartsWith("cd a/b/mine && cd scan && ./bench.test"));
    EXPECT_EQ(proposal.check, "cd a/b/mine && go test ./...");
    EXPECT_THAT(proposal.edit, AllOf(Not(IsEmpty()), testing::Each(HasSubstr("a/b/mine/"))));
  }
  EXPECT_THAT(found_from("other", files).bench.command, testing::MatchesRegex("cd other && .*bench.sh"));
}

TEST(Detect, OnlySuggestsABenchmarkThatRunsForAFixedTime) {
  const ConfigProposal proposal = found({{"CMakeLists.txt", "project(p CXX)\nadd_executable(bench bench.cpp)"},
                                         {"bench.cpp", "#include <nanobench.h>\nint main() {}"}});
  EXPECT_THAT(proposal.missing, Contains("bench"));
  EXPECT_EQ(proposal.other_benchmarks.size(), 1);
}

TEST(Detect, TakesNoPartOfAProjectForOne) {
  Files files = cmake_project();
  files.insert({"src/Makefile", "all:\n\tcc sort.cpp"});
  for (const char* folder : {"timing", "src"}) EXPECT_EQ(found_from(folder, files).build, found(files).build);
}

Files python_project() {
  return {{"pyproject.toml",
           "[build-system]\nrequires = ['hatchling']\n[project]\nname = 'p'\ndependencies = ['Typing_Extensions>=4']\n"
           "[dependency-groups]\ndev = ['pytest>=8', 'ruff']\n"},
          {"src/p/__init__.py", ""},
          {"src/p/core.py", ""},
          {"tests/test_core.py", "def test_it():\n  pass"},
          {"tests/test_speed.py", "def test_it(benchmark):\n  pass"}};
}

TEST(DetectPython, MakesAnEnvironmentOnlyWhereSomethingIsLacking) {
  Survey survey = equipped(python_project());
  const ConfigProposal fresh = propose_config(survey, {});
  EXPECT_THAT(fresh.setup,
              EndsWith(".venv && .venv/bin/python -m pip install -q -e . pytest pytest-benchmark 'pytest>=8'"));
  EXPECT_EQ(fresh.check, ".venv/bin/python -m pytest -q -x tests --benchmark-skip");
  EXPECT_THAT(fresh.bench.command, HasSubstr("--benchmark-json=" + fresh.bench.results));
  EXPECT_THAT(editable(python_project()), ElementsAre("src/p/__init__.py", "src/p/core.py"));

  survey.python_packages.insert({"typing-extensions", "pytest"});
  survey.venv = "env";
  EXPECT_EQ(propose_config(survey, {}).setup, "env/bin/python -m pip install -q pytest pytest-benchmark 'pytest>=8'");
  survey.python_packages.insert("pytest-benchmark");
  survey.venv.clear();
  const ConfigProposal ready = propose_config(survey, {});
  EXPECT_EQ(ready.setup, "");
  EXPECT_THAT(ready.check, testing::StartsWith("python3 -m pytest"));
  EXPECT_THAT(ready.env, ElementsAre("PYTHONPATH=src"));
}

TEST(DetectPython, TimesBenchmarksThatTheProjectsOptionsTurnOff) {
  Files files = python_project();
  files["tox.ini"] = "[pytest]\naddopts = -n auto -m 'not slow' -p no:benchmark -p mine --import-mode importlib\n";
  EXPECT_THAT(found(files).bench.command,
              AllOf(HasSubstr(" -o addopts= --import-mode=importlib -p mine tests/"), HasSubstr("--benchmark-enable")));
}

TEST(DetectPython, TakesPlainScriptsAndUnittest) {
  const Files files{{"solve.py", "def solve(): pass"},
                    {"bench.py", "import solve\nprint(solve.solve())"},
                    {"bench_plot.py", "plot()"},
                    {"tests/test_solve.py", "class Solve(unittest.TestCase): pass"}};
  EXPECT_EQ(found(files).bench.command, "python3 bench.py");
  EXPECT_EQ(found(files).check, "python3 -m unittest discover -s tests");
  EXPECT_THAT(editable(files), ElementsAre("solve.py"));
  EXPECT_THAT(editable({{"run.py", "go()"}, {"lib.py", ""}}, {.bench = "python3 run.py"}), ElementsAre("lib.py"));
  EXPECT_THAT(editable({{"primes.py", "go()"}}), ElementsAre("primes.py"));
}

TEST(DetectScripts, TakeTheMetricOfTheToolThatTheyRun) {
  const ConfigProposal proposal = found({{"bench.sh", "#!/bin/bash\nhyperfine --export-json out.json ./x\n"},
                                         {"check.sh", "test 1 = 1"},
                                         {"lib/x.js", ""}});
  EXPECT_EQ(proposal.bench.command, "./bench.sh");
  EXPECT_EQ(proposal.bench.results, "out.json");
  EXPECT_EQ(proposal.check, "sh check.sh");
  EXPECT_THAT(proposal.edit, ElementsAre("lib/**"));
  EXPECT_EQ(found({{"bench.sh", "llama-bench -m m.gguf -o json"}}).bench.goal, "max");
  EXPECT_THAT(found({{"bench.sh", "input=$1\ncat $input"}}).missing, Contains("bench"));
}

TEST(DetectServer, TakesTheLaunchOutOfAScript) {
  const ConfigProposal proposal = found({{"serve.sh", R"(#!/bin/bash
set -euo pipefail
PORT=8080
MODEL="${MODEL:-my models/m.gguf}"
export OMP_NUM_THREADS=4
echo "starting llama-server on $PORT"
pkill llama-server
exec ./bin/llama-server -m "$MODEL" \
  --port $PORT -c 4096 "$@" >log 2>&1 &
)"},
                                         {"bench.sh", "./client"}});
  EXPECT_EQ(spec_of(proposal).workload.command,
            R"(MODEL="${MODEL:-my models/m.gguf}"; export OMP_NUM_THREADS=4; ./bin/llama-server -m "$MODEL" -c 4096 )"
            "--port $ARBOR_PORT $ARBOR_ARGS");
  EXPECT_EQ(proposal.server.value().engine, "llama.cpp");
  EXPECT_THAT(proposal.missing, IsEmpty());
}

TEST(DetectServer, KnowsMakefilesContainersAndWeights) {
  const auto command = [](const Files& files) { return spec_of(found(files)).workload.command; };
  EXPECT_EQ(command({{"Makefile", "M ?= org/m\nup:\n\tpython -m sglang.launch_server --model $(M) --port=1\n"}}),
            "python -m sglang.launch_server --model org/m --port $ARBOR_PORT $ARBOR_ARGS");
  EXPECT_EQ(command({{"up.sh", "docker run -d --gpus all -p 80:8000 -v ~/m:/m vllm/vllm-openai:v1 --model /m"}}),
            "docker run --rm --name arbor-server-$ARBOR_PORT $ARBOR_CONTAINER_ARGS -p 127.0.0.1:$ARBOR_PORT:8000 "
            "--gpus all -v ~/m:/m "
            "vllm/vllm-openai:v1 --model /m --host 0.0.0.0 --port 8000 $ARBOR_ARGS");
  const Spec composed = spec_of(found({{"compose.yaml",
                                        "services:\n  db: {image: postgres}\n  llm:\n    image: vllm/vllm-openai\n"
                                        "    command: ['--model', 'a b', '--port', '9']\n"}}));
  EXPECT_THAT(serve_of(composed).command, EndsWith(":8000 llm --model 'a b' --host 0.0.0.0 --port 8000 $ARBOR_ARGS"));
  EXPECT_EQ(serve_of(composed).stop, "docker rm -f arbor-server-$ARBOR_PORT");
  EXPECT_THAT(command({{"m/mmproj.gguf", ""}, {"m/q 4-00001-of-00002.gguf", ""}, {"m/q 4-00002-of-00002.gguf", ""}}),
              HasSubstr("-m 'm/q 4-00001-of-00002.gguf' "));
  EXPECT_EQ(command({{"up.sh", "BIN=./llama-server\n$BIN -m m"}}),
            "BIN=./llama-server; $BIN -m m --port $ARBOR_PORT $ARBOR_ARGS");
  EXPECT_FALSE(found({{"stop.sh", "pkill -f 'vllm serve'\npip install vllm\n"}}).server);
}

TEST(Detect, SaysWhatItCouldNotRead) {
  EXPECT_THAT(found({{"Cargo.toml", "[package]\nname = "}}).notes,
              Contains(AllOf(HasSubstr("cargo failed"), HasSubstr("Cargo.toml"))));
  EXPECT_THAT(found({{"pyproject.toml", "[project]\nname = "}}).notes,
              Contains(HasSubstr("pyproject.toml was not read, as its line 2")));
  EXPECT_THAT(found({{"compose.yml", "a: [\n"}}).notes, Contains(HasSubstr("compose.yml was not read")));
  EXPECT_THAT(found({{"up.sh", "if big; then\n  TP=2\nfi\nvllm serve m -tp $TP\n"}}).notes,
              ElementsAre(HasSubstr("uses $TP")));
}

TEST(ConfigText, KeepsAnyNameAsText) {
  for (const std::string name : {"a b", "it's \"x\"", "$(x)`y`", "a\nb", "caf\xe9", "né", "[a]*", "a\\b", "!x", "-x"}) {
    const Files files{{name + ".py", ""}, {"other.py", ""}, {"bench " + name + ".py", "go()"}};
    const ConfigProposal proposal = found(files);
    EXPECT_EQ(spec_of(proposal).target.bench, proposal.bench.command) << name;
    EXPECT_THAT(editable(files), testing::UnorderedElementsAre(name + ".py", "other.py")) << name;
  }
}

TEST(ConfigText, PutsAnswersInPlaceOfAFilesKeys) {
  const std::string file = "[target]\nbench = './a'\nbuild = 'make'\n[knobs.N]\nvalues = [0.1, 2]\n";
  const Spec spec = read_spec(with_answers(file, "f", {.bench = "./b '\"", .edit = Strings{"src"}}), {.root = "/r"});
  EXPECT_EQ(spec.target.bench, "./b '\"");
  EXPECT_EQ(spec.target.build, "make");
  EXPECT_TRUE(spec.is_editable("src/a.c"));
  EXPECT_EQ(spec.knobs.at(0).initial, "0.1");
  EXPECT_THROW(with_answers("[serve]\ncommand = 'x'", "f", {.bench = "./b"}), Error);
  EXPECT_THROW(with_answers("target = 1", "f", {.bench = "./b"}), Error);
}

}  // namespace
}  // namespace arbor
