#include <fmt/format.h>

#include <algorithm>

#include "setup/init/ecosystem.h"
#include "setup/init/patterns.h"

namespace arbor {
namespace {

constexpr const char* k_main = R"((?m)^\s*(int|void|auto)?\s*main\s*\()";
constexpr size_t k_most_test_programs = 4;
constexpr size_t k_most_loose_sources = 12;

bool any_source(const Program& program, const Survey& survey, const std::string& pattern) {
  return std::ranges::any_of(program.sources,
                             [&](const std::string& path) { return finds(survey.text(path), pattern); });
}

bool uses_google_benchmark(const Program& program, const Survey& survey) {
  if (program.sources.empty()) return program.links_google_benchmark;
  return any_source(program, survey, R"(\bBENCHMARK\w*\(\s*[^"\s]|RegisterBenchmark)") &&
         (program.links_google_benchmark || any_source(program, survey, R"(benchmark/benchmark\.h)"));
}

// These fill a fixed time, so a faster program does not end sooner.
bool calibrates_itself(const Program& program, const Survey& survey) {
  return any_source(program, survey, R"(nanobench|picobench|celero/|folly/Benchmark|\bBENCHMARK(_ADVANCED)?\(\s*")");
}

// The sources that make it this program. It often compiles the library's too, and those must stay editable.
Strings drivers_of(const Program& program, const Survey& survey) {
  Strings drivers = program.sources;
  std::erase_if(drivers, [&](const std::string& path) {
    const std::string text = survey.text(path);
    return !finds(text, k_main) && !finds(text, R"((?m)^\s*(BENCHMARK|TEST|SCENARIO|BOOST_AUTO_TEST)\w*\()");
  });
  return drivers;
}

Benchmark benchmark_of(const Program& program, const Survey& survey) {
  Benchmark benchmark{shell_program(program.path), "a program with a benchmark's name", Rank::named, program.needs};
  if (program.is_benchmark) benchmark = {benchmark.command, "the build's own benchmark", Rank::declared, program.needs};
  if (uses_google_benchmark(program, survey)) {
    benchmark.command += " --benchmark_min_time=0.05";
    benchmark.why = "Google Benchmark; --benchmark_filter=REGEX picks cases";
    benchmark.rank = Rank::tool;
    benchmark.metric = k_tools_time;
  } else if (calibrates_itself(program, survey)) {
    // Its wall time does not follow the code's speed, so it is never taken unasked.
    benchmark.rank = Rank::doubtful;
    benchmark.why = "it runs for a fixed time, so it must print a metric";
    benchmark.caveat =
        "this benchmark runs for a fixed time, in a format that Arbor does not read. Have it print a line such as "
        "\"ns: 12.5\", and name that in metric under [objective]";
  }
  return benchmark;
}

}  // namespace

Benchmark plain_program(std::string command, bool is_sure, Strings needs) {
  return {std::move(command), std::string(is_sure ? "the only program; " : "") + "add arguments that give it real work",
          is_sure ? Rank::lone : Rank::doubtful, std::move(needs)};
}

void add_programs(Ecosystem& ecosystem, const std::vector<Program>& programs, const Survey& survey,
                  const Invocation& given) {
  std::vector<const Program*> tests;
  std::vector<const Program*> others;
  for (const Program& program : programs) {
    const Strings drivers = drivers_of(program, survey);
    const Strings& telling = drivers.empty() ? program.sources : drivers;
    const auto is_named_as = [&](bool (*is_such)(const std::string&)) {
      return is_such(file_name(program.path)) || (!telling.empty() && std::ranges::all_of(telling, is_such));
    };
    const bool is_borrowed = is_named_as(is_aside);
    const bool is_benchmark =
        program.is_benchmark || is_named_as(is_benchmark_name) || uses_google_benchmark(program, survey);
    const bool is_test = !is_benchmark && (program.is_test || is_named_as(is_test_name));
    if (is_benchmark || is_test) add_each_once(ecosystem.frozen, drivers);
    if (!given.path_to(file_name(program.path)).empty()) {
      Benchmark asked = benchmark_of(program, survey);
      asked.rank = Rank::given;
      ecosystem.benchmarks.push_back(asked);
    }
    if (is_borrowed) continue;
    if (is_benchmark) ecosystem.benchmarks.push_back(benchmark_of(program, survey));
    if (is_test && !contains(lower(program.path), "fuzz")) tests.push_back(&program);
    if (!is_benchmark && !is_test) others.push_back(&program);
  }
  for (const Program* program : others) {
    // One that prints how to use it does nothing of interest without arguments.
    const bool needs_arguments = any_source(*program, survey, R"x((?i)"(\\n)?usage\b)x");
    ecosystem.benchmarks.push_back(
        plain_program(shell_program(program->path), others.size() == 1 && !needs_arguments, program->needs));
  }
  if (!ecosystem.check.empty() || tests.size() > k_most_test_programs) return;
  for (const Program* program : tests) {
    ecosystem.check += (ecosystem.check.empty() ? "" : " && ") + shell_program(program->path);
    add_each_once(ecosystem.check_needs, program->needs);
  }
}

std::string build_folder_for(const Invocation& given, const Strings& inner_paths) {
  for (const std::string& inner : inner_paths) {
    const std::string path = given.path_to(file_name(inner));
    if (path == inner) return ".";
    if (path.ends_with("/" + inner) && !path.starts_with('/')) return path.substr(0, path.size() - inner.size() - 1);
  }
  return contains(given.unbuilt, "/") ? given.unbuilt.substr(0, given.unbuilt.find('/')) : "";
}

Strings variables_among(const Survey& survey, const Strings& names) {
  Strings set = names;
  std::erase_if(set, [&](const std::string& name) { return !survey.variables.contains(name); });
  return set;
}

std::optional<Ecosystem> detect_bare_c(const Survey& survey, const Invocation& given) {
  Strings sources = survey.paths(R"((src/)?[^/]+\.(c|cc|cpp|cxx))");
  std::erase_if(sources, is_test_name);
  if (sources.empty()) return std::nullopt;
  const bool is_c = std::ranges::all_of(sources, [](const std::string& path) { return path.ends_with(".c"); });
  Ecosystem ecosystem{.name = is_c ? "C" : "C++", .program = "cc", .sources = k_native_sources};
  Strings mains = sources;
  std::erase_if(mains, [&](const std::string& path) { return !finds(survey.text(path), k_main); });
  const bool mixes = !is_c && std::ranges::any_of(sources, [](const auto& path) { return path.ends_with(".c"); });
  // A program that the user has compiled may need flags that only they know.
  const bool is_built = survey.has(given.unbuilt) || survey.ignored.contains(given.unbuilt);
  if (mains.size() != 1 || mixes || sources.size() > k_most_loose_sources || is_built) return ecosystem;

  std::string path = !given.unbuilt.empty() && !contains(given.unbuilt, "/") ? given.unbuilt : stem_of(mains[0]);
  if (survey.has(path) || survey.has_folder(path)) path = "a.out";
  std::string build = fmt::format("{} -O2{} -o {}", is_c ? "cc" : "c++",
                                  survey.has_folder("include") ? " -Iinclude" : "", shell_path(path));
  for (const std::string& source : sources) build += " " + shell_path(source);
  ecosystem.steps = [build](const Strings& /*needs*/) { return Steps{.build = build + " -lm -pthread"}; };
  add_programs(ecosystem, {{path, mains}}, survey, given);
  return ecosystem;
}

}  // namespace arbor
