#include <fmt/format.h>

#include <algorithm>

#include "setup/init/ecosystem.h"
#include "setup/init/patterns.h"

namespace arbor {
namespace {

// What stands between a call's brackets.
constexpr const char* k_arguments = R"(\s*\(((?:'[^'\n]*'|[^()']|\((?:'[^'\n]*'|[^()'])*\))*)\))";

struct MesonFacts {
  std::vector<Program> programs;  // with paths within the build folder
  bool has_tests = false;
  Strings benchmarks;             // the arguments of each benchmark()
  std::set<std::string> folders;  // that have been read
};

std::string without_comments(const std::string& text) {
  return rewritten(text, R"(('[^'\n]*')|#.*)", "\\1");
}

// Those that name tests or benchmarks, and are not on by default.
Strings meson_options(const Survey& survey, const std::string& purpose) {
  Strings options;
  const std::string text = without_comments(survey.text("meson.options") + "\n" + survey.text("meson_options.txt"));
  for (const std::string& option : captures(text, std::string(R"(\boption)") + k_arguments)) {
    const std::string name = capture(option, "'([^']*)'");
    if (!fits(name, "((build|enable|with|unit)[-_]?)?" + purpose)) continue;
    if (finds(option, R"(value\s*:\s*'?false)")) options.push_back("-D" + name + "=true");
    if (finds(option, R"(value\s*:\s*'disabled')")) options.push_back("-D" + name + "=enabled");
  }
  return options;
}

void read_folder(const Survey& survey, const std::string& folder, MesonFacts& facts) {
  if (!facts.folders.insert(folder).second) return;
  const std::string text = without_comments(survey.text(joined(folder, "meson.build")));
  const Strings tests = captures(text, std::string(R"((?m)(?:^|[^\w.])test)") + k_arguments);
  const Strings benchmarks = captures(text, std::string(R"((?m)(?:^|[^\w.])benchmark)") + k_arguments);
  facts.has_tests = facts.has_tests || finds(text, R"((?m)^\s*test\s*\()");
  facts.benchmarks.insert(facts.benchmarks.end(), benchmarks.begin(), benchmarks.end());

  const std::string call = R"(((?:\w+\s*=\s*)?\bexecutable\s*\((?:'[^'\n]*'|[^()']|\((?:'[^'\n]*'|[^()'])*\))*\)))";
  for (const std::string& statement : captures(text, call)) {
    const std::string name = capture(statement, R"(executable\s*\(\s*'([^'@]+)'\s*[,)])");
    if (name.empty()) continue;
    const std::string variable = capture(statement, R"(^(\w+)\s*=)");
    const auto is_run_by = [&](const Strings& calls) {
      const std::string all = join(calls, "\n");
      return contains(all, statement) || (!variable.empty() && finds(all, R"(,\s*)" + variable + R"(\b)"));
    };
    Program program{.path = joined(folder, name), .is_test = is_run_by(tests), .is_benchmark = is_run_by(benchmarks)};
    program.links_google_benchmark = finds(text, R"(dependency\s*\(\s*'(google-)?benchmark)");
    for (const std::string& word : captures(statement, "'([^']*)'")) {
      if (survey.has(joined(folder, word))) program.sources.push_back(joined(folder, word));
    }
    program.links_google_benchmark = program.links_google_benchmark && is_benchmark_name(statement);
    facts.programs.push_back(program);
  }
  for (const std::string& inner : captures(text, R"(\bsubdir\s*\(\s*'([^']+)')")) {
    const std::string path = joined(folder, inner);
    if (path.size() > folder.size() && survey.has(path + "/meson.build")) read_folder(survey, path, facts);
  }
}

}  // namespace

std::optional<Ecosystem> detect_meson(const Survey& survey, const Invocation& given) {
  if (!survey.has("meson.build")) return std::nullopt;
  MesonFacts facts;
  read_folder(survey, "", facts);
  Strings inner_paths;
  for (const Program& program : facts.programs) inner_paths.push_back(program.path);
  std::string folder = capture(given.command, R"(\bmeson\b.*-C\s*([\w./-]+))");
  if (folder.empty()) folder = build_folder_for(given, inner_paths);
  if (folder.empty() || folder == ".") folder = "build-release";
  const std::string word = shell_path(folder);

  Ecosystem ecosystem{.name = "Meson", .program = "meson", .sources = k_native_sources};
  // Configuring belongs to setup, as wraps are downloaded then.
  const bool is_configured = survey.ignored.contains(folder + "/meson-private");
  ecosystem.steps = [word, is_configured](const Strings& needs) {
    return Steps{fmt::format("meson setup {}{} --buildtype=release{}", is_configured ? "--wipe " : "", word,
                             shell_arguments(needs)),
                 "meson compile -C " + word, true};
  };
  const Strings for_tests = meson_options(survey, "test(s|ing)?");
  const Strings for_benchmarks = meson_options(survey, "bench(es|marks?)?");
  if (facts.has_tests) ecosystem.check = fmt::format("meson test -C {} --print-errorlogs", word);
  ecosystem.check_needs = for_tests;

  for (Program& program : facts.programs) {
    if (program.is_benchmark || is_benchmark_name(program.path)) program.needs = for_benchmarks;
    if (program.is_test || is_test_name(program.path)) add_each_once(program.needs, for_tests);
    program.path = joined(folder, program.path);
  }
  // One program with no arguments is better started directly, without the time that Meson takes to start.
  const bool is_direct = facts.benchmarks.size() == 1 && !finds(facts.benchmarks[0], R"(\b(args|env|workdir)\s*:)") &&
                         std::ranges::any_of(facts.programs, &Program::is_benchmark);
  if (!facts.benchmarks.empty() && !is_direct) {
    Strings needs = for_benchmarks;
    add_each_once(needs, for_tests);
    ecosystem.benchmarks.push_back({fmt::format("meson test -C {} --benchmark --no-rebuild", word),
                                    "all of Meson's benchmarks; a name picks one", Rank::declared, needs});
  }
  add_programs(ecosystem, facts.programs, survey, given);
  if (contains(given.unbuilt, "/") || finds(given.command, R"(\bmeson\b)"))
    ecosystem.benchmarks.push_back({.rank = Rank::given, .needs = for_benchmarks});
  return ecosystem;
}

}  // namespace arbor
