#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "setup/init/compiler_calls.h"
#include "setup/init/ecosystem.h"
#include "setup/init/patterns.h"

namespace arbor {
namespace {

constexpr const char* k_downloads = R"(\b(curl|wget|git clone|git submodule|pip3? install)\b)";
constexpr size_t k_many_sources = 20;  // with fewer, a makefile that breaks under -j costs more than -j saves

// A need is a target to build, or one to make during setup after this mark.
constexpr char k_setup_mark = ':';

// Those of `names` for which there is a rule.
Strings targets_among(const Makefile& makefile, Strings names) {
  std::erase_if(names, [&](const std::string& name) {
    return !makefile.rule(name).has_recipe && makefile.rule(name).prerequisites.empty();
  });
  return names;
}

// A makefile, with the recipes of `goals` and of every target that could be a program.
class MakeProject {
 public:
  MakeProject(const Survey& survey, const Makefile& makefile, Strings goals) : m_survey(survey), m_makefile(makefile) {
    for (const auto& [target, rule] : makefile.rules()) {
      if (!rule.is_phony && !rule.is_recursive && fits(file_name(target), R"([^.]+(\.(out|bin|x))?)"))
        goals.push_back(target);
    }
    m_recipes = makefile.dry_run(goals);
    for (const auto& [target, lines] : m_recipes) {
      for (const RecipeLine& line : lines) {
        for (CompilerCall& call : compiler_calls(line, survey)) {
          m_inputs.try_emplace(call.output.empty() ? target : call.output, call.inputs);
          m_calls.emplace(target, std::move(call));
        }
      }
    }
  }

  [[nodiscard]] bool compiles() const { return !m_calls.empty(); }

  // Whether a recipe of the makefile's own starts one of these programs.
  [[nodiscard]] bool starts(const std::string& programs) const {
    return std::ranges::any_of(m_recipes, [&](const auto& entry) {
      return finds(recipe(entry.first), R"((?m)(^|[\s;&(])()" + programs + ") ");
    });
  }

  [[nodiscard]] std::string recipe(const std::string& target) const {
    std::string text;
    for (const RecipeLine& line : lines_for(target)) text += line.is_nested ? "" : line.text + "\n";
    return text;
  }

  // Whether making it runs something, and does not only build.
  [[nodiscard]] bool is_task(const std::string& target) const {
    const Makefile::Rule& rule = m_makefile.rule(target);
    if (rule.has_recipe) return runs(target);
    return std::ranges::any_of(rule.prerequisites,
                               [&](const std::string& needed) { return fits(needed, R"([\w-]+)") && runs(needed); });
  }

  // What running `target` would otherwise build or download each time.
  [[nodiscard]] Strings needs_of_task(const std::string& target) const {
    Strings needs;
    for (const std::string& needed : m_makefile.reach(target)) {
      if (needed == target) continue;
      const bool is_data = !m_makefile.rule(needed).is_phony && finds(needed, R"(\.\w+$)") && !m_survey.has(needed) &&
                           m_makefile.rule(needed).has_recipe &&
                           is_among(needed, m_makefile.rule(target).prerequisites);
      const auto downloads = [&](const RecipeLine& line) {
        return (is_data || !line.is_nested) && finds(line.text, k_downloads);
      };
      if (std::ranges::any_of(lines_for(needed), downloads)) {
        needs.push_back(k_setup_mark + needed);
      } else if (is_data || (!m_makefile.rule(needed).is_phony && !links_of(needed).empty() && !runs(needed))) {
        needs.push_back(needed);
      }
    }
    return needs;
  }

  // Those that a target only builds, or that are made `by_default`.
  [[nodiscard]] std::vector<Program> programs(const std::set<std::string>& by_default) const {
    std::vector<Program> found;
    for (const auto& [target, lines] : m_recipes) {
      if (runs(target) && !by_default.contains(target)) continue;
      for (const CompilerCall* link : links_of(target)) {
        if (std::ranges::count(found, link->output, &Program::path) > 0) continue;
        found.push_back({link->output, sources_of(*link), {target}, finds(recipe(target), k_google_benchmark_library)});
      }
    }
    return found;
  }

 private:
  [[nodiscard]] const std::vector<RecipeLine>& lines_for(const std::string& target) const {
    static const std::vector<RecipeLine> none;
    return m_recipes.contains(target) ? m_recipes.at(target) : none;
  }

  [[nodiscard]] std::vector<const CompilerCall*> links_of(const std::string& target) const {
    std::vector<const CompilerCall*> links;
    for (auto [call, end] = m_calls.equal_range(target); call != end; ++call) {
      if (call->second.makes_program) links.push_back(&call->second);
    }
    return links;
  }

  // A rule that links its target is a program, unless it gives that arguments: only Make knows how it should start.
  [[nodiscard]] bool runs(const std::string& target) const {
    if (std::ranges::count(links_of(target), target, &CompilerCall::output) > 0)
      return contains(recipe(target), "\n./" + target + " ");
    return std::ranges::any_of(lines_for(target), runs_something);
  }

  [[nodiscard]] Strings sources_of(const CompilerCall& link) const {
    Strings sources;
    for (const std::string& input : link.inputs)
      add_each_once(sources, m_inputs.contains(input) ? m_inputs.at(input) : Strings{input});
    std::erase_if(sources, [&](const std::string& path) { return !m_survey.has(path); });
    return sources;
  }

  const Survey& m_survey;
  const Makefile& m_makefile;
  Recipes m_recipes;
  std::multimap<std::string, CompilerCall> m_calls;  // by target
  std::map<std::string, Strings> m_inputs;           // of each object
};

Benchmark task_benchmark(const MakeProject& project, const std::string& target, Rank rank) {
  Benchmark benchmark{"make -s " + shell_word(target), "the makefile's own benchmark", rank,
                      project.needs_of_task(target)};
  recognise_tool(benchmark, project.recipe(target));
  if (rank != Rank::given && finds(project.recipe(target), k_downloads)) {
    benchmark.rank = Rank::doubtful;
    benchmark.why = "it downloads something: do that in setup";
  }
  return benchmark;
}

// The words that the command gives to `make`.
Strings goals_in(const Invocation& given) {
  Strings goals;
  for (const std::string& words : captures(given.text, R"((?m)(?:^|[\s;&(])make((?:[ \t]+[\w.=/-]+)+))")) {
    for (const std::string_view word : split(words, " \t")) goals.emplace_back(word);
  }
  return goals;
}

// `built` is what every build makes. `tasks` are run later, and may compile more.
Steps make_steps(const Survey& survey, const Makefile& makefile, Strings built, const Strings& tasks,
                 const Strings& needs, bool is_large) {
  Strings fetched;
  for (const std::string& need : needs)
    need.starts_with(k_setup_mark) ? fetched.push_back(need.substr(1)) : add_once(built, need);
  Steps steps{.setup = fetched.empty() ? "" : "make" + shell_arguments(fetched)};
  if (built.empty()) return steps;
  steps.build = fmt::format("make{}{}", is_large ? k_jobs : "",
                            built == Strings{makefile.default_goal()} ? "" : shell_arguments(built));
  if (const auto compiled = compiled_by(makefile.dry_run(built), survey); compiled && !compiled->empty()) {
    steps.compiled = *compiled;
    for (const auto& [target, lines] : makefile.dry_run(tasks)) {
      for (const RecipeLine& line : lines) {
        for (const CompilerCall& call : compiler_calls(line, survey)) add_each_once(steps.compiled, call.inputs);
      }
    }
  }
  return steps;
}

std::optional<Ecosystem> detect_autotools(const Survey& survey, const Invocation& given) {
  const bool generates = survey.has("configure.ac") && !survey.has("configure");
  if (!generates && !(survey.has("configure") && survey.has("Makefile.in"))) return std::nullopt;
  Ecosystem ecosystem{.name = "Autotools", .program = generates ? "autoreconf" : "make", .sources = k_native_sources};
  ecosystem.steps = [generates](const Strings& /*needs*/) {
    return Steps{generates ? "autoreconf -fi && ./configure" : "./configure", std::string("make") + k_jobs, true};
  };
  for (const std::string& path : survey.paths(R"((.*/)?Makefile\.(am|in))")) {
    if (finds(survey.text(path), R"((?m)^(TESTS\s*\+?=|check(-local)?\s*:))")) ecosystem.check = "make check";
  }
  if (!given.unbuilt.empty()) ecosystem.benchmarks.push_back({.rank = Rank::given});
  return ecosystem;
}

}  // namespace

std::optional<Ecosystem> detect_make(const Survey& survey, const Invocation& given) {
  if (survey.paths("GNUmakefile|[Mm]akefile").empty()) return detect_autotools(survey, given);
  const auto makefile = std::make_shared<const Makefile>(survey);
  const Strings checks = targets_among(*makefile, {"test", "check", "tests"});
  const Strings benchmarks =
      targets_among(*makefile, {"bench", "benchmark", "benchmarks", "run-bench", "run-benchmarks", "perf", "speed"});
  const Strings asked = targets_among(*makefile, goals_in(given));
  Strings tasks = checks;
  for (const Strings* more : {&benchmarks, &asked}) add_each_once(tasks, *more);
  Strings goals = targets_among(*makefile, {makefile->default_goal(), "all", "build", "release"});
  Strings all = goals;
  add_each_once(all, tasks);
  const MakeProject project(survey, *makefile, all);

  // The first target is often not the one that builds.
  std::erase_if(goals, [&](const std::string& goal) {
    return fits(goal, "help|usage|clean|install") || (fits(goal, "run|test|check|bench.*") && project.is_task(goal));
  });
  goals.resize(std::min<size_t>(goals.size(), 1));
  if (!makefile->problem().empty()) goals = {""};  // a plain `make`
  const auto by_default = goals.empty() ? std::set<std::string>() : makefile->reach(goals[0]);
  const std::vector<Program> programs = project.programs(by_default);
  const size_t sources = survey.paths(R"(.*\.(c|cc|cpp|cxx|cu|hip|f90|F90))").size();
  // Many a makefile only lists tasks, or calls another build system.
  const bool wraps = project.starts("cmake|meson|scons|cargo|go") && programs.empty();
  const bool compiles =
      sources > 0 && !wraps && (project.compiles() || project.starts("make") || !makefile->problem().empty());

  Ecosystem ecosystem{
      .name = "Make", .program = "make", .sources = compiles ? k_native_sources : "", .problem = makefile->problem()};
  ecosystem.steps = [&survey, makefile, built = compiles ? goals : Strings(), tasks, sources](const Strings& needs) {
    return make_steps(survey, *makefile, built, tasks, needs, sources > k_many_sources);
  };
  for (const std::string& name : checks) {
    if (!ecosystem.check.empty() || !project.is_task(name)) continue;
    ecosystem.check = "make " + name;
    ecosystem.check_needs = project.needs_of_task(name);
  }
  for (const auto& [names, rank] : {std::pair(benchmarks, Rank::declared), std::pair(asked, Rank::given)}) {
    for (const std::string& name : names) {
      if (project.is_task(name)) ecosystem.benchmarks.push_back(task_benchmark(project, name, rank));
    }
  }
  add_programs(ecosystem, programs, survey, given);

  // What the command names may be made by a rule that calls some other compiler.
  for (const std::string& path : given.paths) {
    const bool is_source = survey.has(path) && survey.files.at(path).is_tracked;
    const Makefile::Rule& rule = makefile->rule(path);
    if (!is_source && !rule.is_phony && rule.has_recipe && std::ranges::count(programs, path, &Program::path) == 0)
      ecosystem.benchmarks.push_back({.command = path, .rank = Rank::given, .needs = {path}});
  }
  if (compiles && !given.unbuilt.empty()) ecosystem.benchmarks.push_back({.rank = Rank::given});

  const auto is_built_anyway = [&](const std::string& need) { return compiles && by_default.contains(need); };
  std::erase_if(ecosystem.check_needs, is_built_anyway);
  for (Benchmark& benchmark : ecosystem.benchmarks) std::erase_if(benchmark.needs, is_built_anyway);
  return ecosystem;
}

}  // namespace arbor
