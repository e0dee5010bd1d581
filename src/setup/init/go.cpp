#include <fmt/format.h>

#include <algorithm>

#include "setup/init/ecosystem.h"
#include "setup/init/patterns.h"

namespace arbor {
namespace {

constexpr const char* k_download = "go mod download";
constexpr size_t k_most_named_packages = 3;

// Go leaves out other modules, vendor, testdata, and names that start with a dot or an underscore.
bool is_of_module(const Survey& survey, const std::string& path) {
  if (finds(path, R"((^|/)([._]|(vendor|testdata)/))")) return false;
  for (std::string folder = folder_of(path); !folder.empty(); folder = folder_of(folder)) {
    if (survey.has(folder + "/go.mod")) return false;
  }
  return true;
}

size_t benchmarks_in(const std::string& text) {
  return captures(text, R"((?m)^func (Benchmark\w*)\(\s*\w+\s+\*testing\.B)").size();
}

std::string package_word(const std::string& folder) {
  return folder.empty() ? "." : shell_word("./" + folder);
}

Benchmark go_benchmark(const Strings& packages, size_t functions) {
  // A keep takes dozens of runs, so the default second for each function is far too long.
  const char* time = functions > 20 ? "30ms" : "100ms";
  const std::string count = count_of(static_cast<int64_t>(functions), "Go benchmark");
  Benchmark benchmark{.rank = Rank::tool, .metric = k_tools_time};
  if (const std::string& folder = packages[0]; packages.size() == 1 && folder != "...") {
    // `go test` would link in every run, and the linker's memory would hide the program's.
    benchmark.needs = {
        fmt::format("go test -c -o {} {}", shell_path(fs::path(folder) / "bench.test"), package_word(folder))};
    benchmark.command = fmt::format("{}./bench.test -test.run '^$' -test.bench . -test.benchtime {}",
                                    folder.empty() ? "" : fmt::format("cd {} && ", shell_path(folder)), time);
    benchmark.profile = benchmark.command + " -test.cpuprofile $ARBOR_PROFILE";
    benchmark.why = count + ", as go test -bench runs them; -test.bench REGEX picks some";
    return benchmark;
  }
  std::string named;
  for (const std::string& folder : packages) named += " " + package_word(folder);
  benchmark.command = fmt::format("go test -run '^$' -bench . -benchtime {}{}", time,
                                  packages.size() > k_most_named_packages ? " ./..." : named);
  benchmark.why = count + "; -bench REGEX picks some";
  return benchmark;
}

// Benchmarks often have a module of their own, to keep their rivals out of the project's requirements.
std::optional<Benchmark> benchmark_module(const Survey& survey) {
  for (const std::string& manifest : survey.paths(R"(.+/go\.mod)")) {
    const std::string folder = folder_of(manifest);
    if (!is_benchmark_name(folder) || !finds(survey.text(manifest), R"(=>\s*\.\.)")) continue;
    const Survey inner = survey.within(folder);
    size_t functions = 0;
    for (const std::string& path : inner.paths(R"(.*_test\.go)")) functions += benchmarks_in(inner.text(path));
    if (functions == 0) continue;
    Benchmark benchmark = go_benchmark({"..."}, functions);
    benchmark.command.insert(0, fmt::format("cd {} && ", shell_path(folder)));
    benchmark.needs = {fmt::format("cd {} && {}", shell_path(folder), k_download)};
    return benchmark;
  }
  return std::nullopt;
}

// A need is the command that builds a program, or that downloads another module's requirements.
Steps go_steps(const Strings& needs, bool fetches) {
  Strings setup = fetches ? Strings{k_download} : Strings();
  Strings build;
  for (const std::string& need : needs) (need.ends_with(k_download) ? setup : build).push_back(need);
  return {join(setup, " && "), build.empty() ? "go build ./..." : join(build, " && ")};
}

}  // namespace

std::optional<Ecosystem> detect_go(const Survey& survey, const Invocation& given) {
  if (!survey.has("go.mod")) return std::nullopt;
  const std::string manifest = survey.text("go.mod");
  Ecosystem ecosystem{.name = "Go", .program = "go", .sources = "go|s"};
  ecosystem.env = variables_among(survey, {"GOPRIVATE", "GONOSUMDB", "GONOPROXY", "GOSUMDB", "GOTOOLCHAIN",
                                           "GOEXPERIMENT", "CGO_CFLAGS", "CGO_LDFLAGS"});
  const bool fetches = finds(manifest, R"((?m)^(require|toolchain)\b)") && !survey.has("vendor/modules.txt");
  ecosystem.steps = [fetches](const Strings& needs) { return go_steps(needs, fetches); };

  Strings benchmarked;
  size_t functions = 0;
  std::map<std::string, std::string> mains;  // by folder
  for (const std::string& path : survey.paths(R"(.*\.go)")) {
    if (!is_of_module(survey, path)) continue;
    const std::string text = survey.text(path);
    if (finds(text, R"((?m)^//\s*(go:build|\+build) ignore)")) continue;
    if (!path.ends_with("_test.go")) {
      if (finds(text, R"((?m)^func main\(\))")) mains[folder_of(path)] = path;
      continue;
    }
    if (finds(text, R"((?m)^func (Test|Example))")) ecosystem.check = "go test ./...";
    const size_t count = benchmarks_in(text);
    if (count > 0) add_once(benchmarked, folder_of(path));
    functions += count;
  }
  if (functions > 0) ecosystem.benchmarks.push_back(go_benchmark(benchmarked, functions));
  if (const auto apart = functions > 0 ? std::nullopt : benchmark_module(survey))
    ecosystem.benchmarks.push_back(*apart);

  const std::string module = file_name(rewritten(capture(manifest, R"((?m)^module\s+"?([^\s"]+))"), R"(/v\d+$)", ""));
  std::vector<Program> programs;
  for (const auto& [folder, source] : mains) {
    const std::string name = !folder.empty() ? file_name(folder) : module.empty() ? "main" : module;
    std::string path = mains.size() == 1 && !given.unbuilt.empty() ? given.unbuilt : given.path_to(name);
    if (path.empty() || path.starts_with('/') || survey.has_folder(path)) path = "bin/" + name;
    programs.push_back({path, {source}, {fmt::format("go build -o {} {}", shell_path(path), package_word(folder))}});
  }
  if (finds(given.text, R"((?m)(^|[\s;&(])go (test|run)\b)")) ecosystem.benchmarks.push_back({.rank = Rank::given});
  const std::string check = ecosystem.check;
  add_programs(ecosystem, programs, survey, given);
  ecosystem.check = check;  // a program with "test" in its name is seldom a Go project's test
  ecosystem.check_needs.clear();
  return ecosystem;
}

}  // namespace arbor
