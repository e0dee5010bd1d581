#include <fmt/format.h>

#include <algorithm>

#include "setup/init/ecosystem.h"
#include "setup/init/makefile.h"
#include "setup/init/manifests.h"
#include "setup/init/patterns.h"

namespace arbor {
namespace {

constexpr const char* k_compiler =
    R"((^|[\s/;&(-])(cc|c\+\+|gcc|g\+\+|clang|clang\+\+|nvcc|hipcc|gfortran|mpicc|mpicxx)(-\d+)?\s|LINK\.)";
constexpr const char* k_downloads = R"(\b(curl|wget|git clone|git submodule|pip3? install)\b)";
constexpr size_t k_many_sources = 20;  // with fewer, a makefile that breaks under -j costs more than -j saves
constexpr size_t k_most_reached = 2000;

// A need is a target to build, or one to make during setup after this mark.
constexpr char k_setup_mark = ':';

class MakeProject {
 public:
  MakeProject(const Survey& survey, const std::string& path) : m_survey(survey), m_makefile(survey, path) {}

  [[nodiscard]] const Makefile& makefile() const { return m_makefile; }

  [[nodiscard]] std::string recipe(const std::string& target) const {
    return join(m_makefile.rule(target).recipe, "\n");
  }

  // `target`, and all that it depends on.
  [[nodiscard]] Strings reach(const std::string& target) const {
    Strings reached{target};
    for (size_t i = 0; i < reached.size() && reached.size() < k_most_reached; ++i)
      add_each_once(reached, m_makefile.rule(reached[i]).prerequisites);
    return reached;
  }

  // The executable that the rule links; empty if it links none.
  [[nodiscard]] std::string product(const std::string& target) const {
    const Makefile::Rule& rule = m_makefile.rule(target);
    const auto is_program = [&](const std::string& path) {
      return fits(path, R"(([^%$]*/)?[^%$./]+(\.(out|bin|x))?)") && !m_survey.has_folder(path) &&
             !(m_survey.has(path) && m_survey.files.at(path).is_tracked);
    };
    if (!is_program(target)) return "";
    const bool has_objects = finds(join(rule.prerequisites, " "), R"(\.(o|c|cc|cpp|cxx)( |$))");
    if (rule.recipe.empty()) return !rule.is_phony && (has_objects || !built_in_source(target).empty()) ? target : "";
    const std::string& last = rule.recipe.back();
    // A rule that also runs it with arguments is a task: only Make knows how it is meant to start.
    const bool runs_it = contains(last, "./" + target + " ") && !finds(last, k_compiler);
    for (const std::string& line : rule.recipe) {
      if (finds(line, R"(\s-(c|shared)\b)") || !(finds(line, k_compiler) || has_objects)) continue;
      const std::string output = joined("", capture(line, R"(\s-o\s*["']?([^\s"']+))"));
      if (output == target && !runs_it) return target;
    }
    return "";
  }

  // What running `target` would otherwise build or download each time.
  [[nodiscard]] Strings needs_of_task(const std::string& target) const {
    Strings needs;
    for (const std::string& needed : reach(target)) {
      if (needed == target || contains(needed, "$")) continue;
      const bool is_data = !m_makefile.rule(needed).is_phony && finds(needed, R"(\.\w+$)") && !m_survey.has(needed) &&
                           !recipe(needed).empty() && is_among(needed, m_makefile.rule(target).prerequisites);
      if (finds(recipe(needed), k_downloads)) {
        needs.push_back(k_setup_mark + needed);
      } else if (is_data || !product(needed).empty()) {
        needs.push_back(needed);
      }
    }
    return needs;
  }

  [[nodiscard]] std::vector<Program> programs() const {
    Strings targets;
    for (const auto& [target, rule] : m_makefile.rules()) {
      targets.push_back(target);
      for (const std::string& needed : rule.prerequisites) {
        if (!m_makefile.rules().contains(needed)) add_once(targets, needed);
      }
    }
    std::vector<Program> found;
    for (const std::string& target : targets) {
      if (product(target).empty()) continue;
      Program program{target, sources_of(target), {target}};
      program.links_google_benchmark = contains(recipe(target), "-lbenchmark");
      found.push_back(program);
    }
    return found;
  }

 private:
  // The source from which Make's own rules would make `path`.
  [[nodiscard]] std::string built_in_source(const std::string& path) const {
    const std::string stem = joined(folder_of(path), stem_of(path));
    for (const std::string& place : {stem, "src/" + file_name(stem)}) {
      for (const char* extension : {".c", ".cc", ".cpp", ".cxx"}) {
        if (m_survey.has(place + extension) && (place == stem || path.ends_with(".o"))) return place + extension;
      }
    }
    return "";
  }

  [[nodiscard]] Strings sources_of(const std::string& target) const {
    Strings words = m_makefile.rule(target).prerequisites;
    add_each_once(words, captures(recipe(target), R"((\S+\.(?:c|cc|cpp|cxx))\b)"));
    words.push_back(target);
    Strings sources;
    for (const std::string& word : words) {
      const std::string path = m_survey.has(word) ? word : built_in_source(word);
      if (finds(path, R"(\.(c|cc|cpp|cxx|cu)$)")) add_once(sources, path);
    }
    return sources;
  }

  const Survey& m_survey;
  Makefile m_makefile;
};

std::string first_target(const Makefile& makefile, const Strings& names) {
  const auto found = std::ranges::find_if(names, [&](const std::string& name) {
    return !makefile.rule(name).recipe.empty() || !makefile.rule(name).prerequisites.empty();
  });
  return found == names.end() ? "" : *found;
}

// Whether making it runs something, and does not only build.
bool is_task(const MakeProject& project, const std::string& target) {
  if (target.empty() || !project.product(target).empty()) return false;
  if (!project.recipe(target).empty()) return true;
  return std::ranges::any_of(project.makefile().rule(target).prerequisites, [&](const std::string& needed) {
    return fits(needed, R"([\w-]+)") && project.product(needed).empty() && !project.recipe(needed).empty();
  });
}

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

// `goal` is what every build makes, and `usual_goal` what a plain `make` does.
std::function<Steps(const Strings&)> steps_of(const std::string& configure, const std::optional<std::string>& goal,
                                              const std::string& usual_goal, bool is_large) {
  return [=](const Strings& needs) {
    Strings fetched;
    Strings built = goal ? Strings{*goal} : Strings();
    for (const std::string& need : needs)
      need.starts_with(k_setup_mark) ? fetched.push_back(need.substr(1)) : add_once(built, need);
    const std::string make = std::string("make") + (is_large ? k_jobs : "");
    Steps steps{.setup = configure, .setup_configures = !configure.empty()};
    if (!fetched.empty()) steps.setup += (configure.empty() ? "make" : " && make") + shell_arguments(fetched);
    if (!built.empty()) steps.build = make + (built.size() == 1 && goal == usual_goal ? "" : shell_arguments(built));
    return steps;
  };
}

std::optional<Ecosystem> detect_autotools(const Survey& survey, const Invocation& given) {
  const bool generates = survey.has("configure.ac") && !survey.has("configure");
  if (!generates && !(survey.has("configure") && survey.has("Makefile.in"))) return std::nullopt;
  Ecosystem ecosystem{.name = "Autotools", .program = generates ? "autoreconf" : "make", .sources = k_native_sources};
  ecosystem.steps = steps_of(generates ? "autoreconf -fi && ./configure" : "./configure", "all", "all", true);
  for (const std::string& path : survey.paths(R"((.*/)?Makefile\.(am|in))")) {
    if (finds(survey.text(path), R"((?m)^(TESTS\s*\+?=|check(-local)?\s*:))")) ecosystem.check = "make check";
  }
  if (!given.unbuilt.empty()) ecosystem.benchmarks.push_back({.rank = Rank::given});
  return ecosystem;
}

}  // namespace

std::optional<Ecosystem> detect_make(const Survey& survey, const Invocation& given) {
  const Strings paths = survey.paths("GNUmakefile|[Mm]akefile");
  if (paths.empty()) return detect_autotools(survey, given);
  const MakeProject project(survey, paths[0]);
  const Makefile& makefile = project.makefile();
  const std::vector<Program> programs = project.programs();
  const size_t sources = survey.paths(R"(.*\.(c|cc|cpp|cxx|cu|hip|f90|F90))").size();
  const std::string text = survey.text(paths[0]);
  // Many a makefile only lists tasks, or calls another build system.
  const bool wraps = finds(text, R"((?m)^\t.*\b(cmake|meson|scons|cargo|go) )") && programs.empty();
  const bool compiles =
      sources > 0 && !wraps &&
      (!programs.empty() || finds(text, R"(\b(CC|CXX|CFLAGS|CXXFLAGS|MAKE|gcc|clang|include)\b|\.o\b)"));

  Ecosystem ecosystem{.name = "Make", .program = "make", .sources = compiles ? k_native_sources : ""};
  if (makefile.is_partial()) ecosystem.notes.push_back(note_on_partial_reading(paths[0]));
  const bool has_no_use = fits(makefile.default_goal(), "help|usage|clean|install|run|test|check|bench.*") &&
                          project.product(makefile.default_goal()).empty();
  const std::string goal = has_no_use ? first_target(makefile, {"all", "build", "release"}) : makefile.default_goal();
  // Where the goal is hidden in a function or a generated file, `all` is the likeliest.
  const std::string usual = goal.empty() || contains(goal, "$") ? "all" : goal;
  ecosystem.steps = steps_of("", compiles && (!has_no_use || !goal.empty()) ? std::optional(usual) : std::nullopt,
                             has_no_use ? "" : usual, sources > k_many_sources);

  for (const char* name : {"test", "check", "tests"}) {
    if (!ecosystem.check.empty() || !is_task(project, first_target(makefile, {name}))) continue;
    ecosystem.check = std::string("make ") + name;
    ecosystem.check_needs = project.needs_of_task(name);
  }
  for (const char* name : {"bench", "benchmark", "benchmarks", "run-bench", "run-benchmarks", "perf", "speed"}) {
    if (is_task(project, name)) ecosystem.benchmarks.push_back(task_benchmark(project, name, Rank::declared));
  }
  for (const std::string& words : captures(given.text, R"((?m)(?:^|[\s;&(])make((?:[ \t]+[\w.=/-]+)+))")) {
    for (const std::string_view word : split(words, " \t")) {
      if (is_task(project, std::string(word)))
        ecosystem.benchmarks.push_back(task_benchmark(project, std::string(word), Rank::given));
    }
  }
  add_programs(ecosystem, programs, survey, given);

  // What the command names may be made by a pattern, or by a rule that calls some other compiler.
  for (const std::string& path : given.paths) {
    const bool is_source = survey.has(path) && survey.files.at(path).is_tracked;
    if (!is_source && !makefile.rule(path).is_phony && !project.recipe(path).empty() && project.product(path).empty())
      ecosystem.benchmarks.push_back({.command = path, .rank = Rank::given, .needs = {path}});
  }
  if (compiles && !given.unbuilt.empty()) ecosystem.benchmarks.push_back({.rank = Rank::given});

  const Strings by_default = compiles && !goal.empty() ? project.reach(goal) : Strings();
  const auto is_built_anyway = [&](const std::string& need) { return is_among(need, by_default); };
  std::erase_if(ecosystem.check_needs, is_built_anyway);
  for (Benchmark& benchmark : ecosystem.benchmarks) std::erase_if(benchmark.needs, is_built_anyway);
  return ecosystem;
}

}  // namespace arbor
