#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "llm/json.h"
#include "setup/init/ecosystem.h"
#include "setup/init/patterns.h"

namespace arbor {
namespace {

// Those that are named for `purpose`, and are not on by default.
Strings meson_options_for(const Json& outline, const std::string& purpose) {
  Strings options;
  for (const Json& option : items(outline, "buildoptions")) {
    const std::string name = text_field(option, "name");
    const std::string value = text_field(option, "value");
    if (fits(name, "((build|enable|with|unit)[-_]?)?" + purpose) && fits(value, "false|disabled"))
      options.push_back(fmt::format("-D{}={}", name, value == "false" ? "true" : "enabled"));
  }
  return options;
}

std::string first_of(const Json& object, const char* name) {
  const Json& list = items(object, name);
  return !list.empty() && list[0].is_string() ? list[0].get<std::string>() : "";
}

Strings meson_sources(const Json& target, const Survey& survey, const ToolReply& reply) {
  Strings sources;
  for (const Json& group : items(target, "target_sources")) {
    for (const Json& source : items(group, "sources")) {
      const std::string path = source.is_string() ? reply.relative(source.get<std::string>()) : "";
      if (survey.has(path)) sources.push_back(path);
    }
  }
  return sources;
}

// With paths within the build folder.
std::vector<Program> meson_programs(const Json& facts, const Survey& survey, const ToolReply& reply) {
  std::vector<Program> programs;
  for (const Json& target : items(facts, "targets")) {
    if (text_field(target, "type") != "executable" || !field(target, "subproject").is_null()) continue;
    const std::string file = first_of(target, "filename");
    const auto runs_it = [&](const Json& test) { return first_of(test, "cmd") == file; };
    const fs::path build = fs::path(reply.scratch) / "meson";
    programs.push_back({.path = (build / file).lexically_relative(build),
                        .sources = meson_sources(target, survey, reply),
                        .links_google_benchmark = finds(json_text(target), k_google_benchmark_library),
                        .is_test = std::ranges::any_of(items(facts, "tests"), runs_it),
                        .is_benchmark = std::ranges::any_of(items(facts, "benchmarks"), runs_it)});
  }
  return programs;
}

// Meson itself sets the path to the build's libraries, which the program also has built in.
bool takes_no_arguments(const Json& benchmark) {
  const Json& variables = field(benchmark, "env");
  return items(benchmark, "cmd").size() == 1 && variables.size() == variables.count("LD_LIBRARY_PATH") &&
         field(benchmark, "workdir").is_null();
}

}  // namespace

std::optional<Ecosystem> detect_meson(const Survey& survey, const Invocation& given) {
  if (!survey.has("meson.build")) return std::nullopt;
  // Without a build folder Meson can tell options and targets, but no tests. That is all where it has wraps to
  // download.
  const Json outline = parse_json(survey.ask({"meson", "meson introspect --buildoptions --targets meson.build"}).out);
  const Strings for_tests = meson_options_for(outline, "test(s|ing)?");
  const Strings for_benchmarks = meson_options_for(outline, "bench(es|marks?)?");
  const ToolReply reply =
      survey.ask({"meson", fmt::format(R"(meson setup "$ARBOR_SCRATCH/meson" --buildtype=release{}{} )"
                                       R"(${{ARBOR_OFFLINE:+--wrap-mode=nodownload}} >&2 && )"
                                       R"(meson introspect --targets --tests --benchmarks "$ARBOR_SCRATCH/meson")",
                                       shell_arguments(for_tests), shell_arguments(for_benchmarks))});
  const Json configured = parse_json(reply.out);
  std::vector<Program> programs = meson_programs(reply.problem.empty() ? configured : outline, survey, reply);
  Strings compiled;
  for (const Json& target : items(configured, "targets"))
    std::ranges::copy(meson_sources(target, survey, reply), std::back_inserter(compiled));

  Strings inner_paths;
  for (const Program& program : programs) inner_paths.push_back(program.path);
  std::string folder = capture(given.command, R"(\bmeson\b.*-C\s*([\w./-]+))");
  if (folder.empty()) folder = build_folder_for(given, inner_paths);
  if (folder.empty() || folder == ".") folder = "build-release";
  const std::string word = shell_path(folder);

  Ecosystem ecosystem{.name = "Meson", .program = "meson", .sources = k_native_sources, .problem = reply.problem};
  // Configuring belongs to setup, as wraps are downloaded then.
  const bool is_configured = survey.ignored.contains(folder + "/meson-private");
  ecosystem.steps = [word, is_configured, compiled](const Strings& needs) {
    return Steps{fmt::format("meson setup {}{} --buildtype=release{}", is_configured ? "--wipe " : "", word,
                             shell_arguments(needs)),
                 "meson compile -C " + word, true, compiled};
  };
  const auto adds_test = [&](const std::string& path) { return finds(survey.text(path), R"((?m)^\s*test\s*\()"); };
  if (reply.problem.empty() ? !items(configured, "tests").empty()
                            : std::ranges::any_of(survey.paths(R"((.*/)?meson\.build)"), adds_test))
    ecosystem.check = fmt::format("meson test -C {} --print-errorlogs", word);
  ecosystem.check_needs = ecosystem.check.empty() ? Strings() : for_tests;

  for (Program& program : programs) {
    if (program.is_benchmark || is_benchmark_name(program.path)) program.needs = for_benchmarks;
    if (program.is_test || is_test_name(program.path)) add_each_once(program.needs, for_tests);
    program.path = joined(folder, program.path);
  }
  // One program with no arguments is better started directly, without the time that Meson takes to start.
  const Json& benchmarks = items(configured, "benchmarks");
  const bool is_direct = benchmarks.size() == 1 && takes_no_arguments(benchmarks[0]) &&
                         std::ranges::any_of(programs, &Program::is_benchmark);
  if (!benchmarks.empty() && !is_direct) {
    Strings needs = for_benchmarks;
    add_each_once(needs, for_tests);
    ecosystem.benchmarks.push_back({fmt::format("meson test -C {} --benchmark --no-rebuild", word),
                                    "all of Meson's benchmarks; a name picks one", Rank::declared, needs});
  }
  add_programs(ecosystem, programs, survey, given);
  if (contains(given.unbuilt, "/") || finds(given.command, R"(\bmeson\b)"))
    ecosystem.benchmarks.push_back({.rank = Rank::given, .needs = for_benchmarks});
  return ecosystem;
}

}  // namespace arbor
