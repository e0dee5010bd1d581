#include <fmt/format.h>

#include <algorithm>

#include "setup/init/cmake_query.h"
#include "setup/init/patterns.h"

namespace arbor {
namespace {

constexpr size_t k_most_cmake_switches = 6;  // each costs up to two runs of CMake

// A need is the name of a target, or this, which none can have.
constexpr const char* k_ctest_need = "(tests)";

// An option that adds tests or benchmarks.
bool is_cmake_switch(const std::string& name) {
  return fits(name, R"((?i)(\w+_)?(build|enable|with)?(unit)?(tests?|testing|bench(es|marks?|marking)?))") &&
         !finds(
             name,
             "(?i)(^|_)(no|skip|disable|install|fuzz|cuda|gpu|slow|long|system)_|^(HAVE|CMAKE|BENCHMARK|gtest|gmock)_");
}

// The project with as many switches on as it configures with here.
struct WidestCMake {
  Strings on;
  CMakeFacts facts;
  Strings notes;
};

WidestCMake widest_cmake(const Survey& survey) {
  WidestCMake widest{.facts = ask_cmake(survey, {})};
  for (Strings tried; tried.size() < k_most_cmake_switches;) {
    const Strings& off = widest.facts.options_off;
    const auto next = std::ranges::find_if(
        off, [&](const std::string& name) { return is_cmake_switch(name) && !is_among(name, tried); });
    if (next == off.end()) break;
    tried.push_back(*next);
    widest.on.push_back(*next);
    if (CMakeFacts wider = ask_cmake(survey, widest.on); wider.problem.empty()) {
      widest.facts = std::move(wider);
    } else {
      widest.notes.push_back(fmt::format("{} is left off. With it, {}", tried.back(), wider.problem));
      widest.on.pop_back();
    }
  }
  return widest;
}

// Those of the switches `on` without which a need is not met.
Strings cmake_switches_for(const Survey& survey, Strings on, const Strings& needs) {
  for (const std::string& name : Strings(on)) {
    Strings fewer = on;
    std::erase(fewer, name);
    const CMakeFacts facts = ask_cmake(survey, fewer);
    const auto is_met = [&](const std::string& need) {
      return need == k_ctest_need ? facts.tests_folder.has_value() : facts.executables.contains(need);
    };
    if (facts.problem.empty() && std::ranges::all_of(needs, is_met)) on = fewer;
  }
  return on;
}

Steps cmake_steps(const Survey& survey, const std::string& folder, const Strings& on, const Strings& needs) {
  const CMakeFacts facts = ask_cmake(survey, on);
  std::string configure = fmt::format("cmake -B {} -DCMAKE_BUILD_TYPE=Release", shell_path(folder));
  for (const std::string& name : on) configure += " " + shell_word("-D" + name + "=ON");
  Strings excluded;
  for (const auto& [target, executable] : facts.executables) {
    const bool is_needed = is_among(target, needs) || (is_among(k_ctest_need, needs) && is_test_name(target));
    if (executable.is_excluded && is_needed) excluded.push_back(target);
  }
  const std::string build = fmt::format("cmake --build {}{}{}{}", shell_path(folder), k_jobs,
                                        excluded.empty() ? "" : " --target all", shell_arguments(excluded));
  if (!facts.downloads && !facts.downloads_in_build)
    return {.build = configure + " && " + build, .compiled = facts.sources};
  configure += " -DFETCHCONTENT_UPDATES_DISCONNECTED=ON";
  if (facts.downloads_in_build) return {configure + " && " + build, build, true};  // and may compile anything
  return {configure, build, true, facts.sources};
}

}  // namespace

std::optional<Ecosystem> detect_cmake(const Survey& survey, const Invocation& given) {
  if (!survey.has("CMakeLists.txt")) return std::nullopt;
  const WidestCMake widest = widest_cmake(survey);
  const CMakeFacts& facts = widest.facts;
  Strings inner_paths;
  for (const auto& [target, executable] : facts.executables) {
    if (!executable.is_among_sources) inner_paths.push_back(executable.program.path);
  }
  const bool is_outside_build = std::ranges::any_of(facts.executables, [&](const auto& entry) {
    return entry.second.is_among_sources && entry.second.program.path == given.unbuilt;
  });
  std::string folder = is_outside_build ? "" : build_folder_for(given, inner_paths);
  if (folder.empty()) folder = survey.has("build") || survey.has_folder("build") ? "build-release" : "build";

  Ecosystem ecosystem{.name = "CMake",
                      .program = "cmake",
                      .sources = k_native_sources,
                      .env = cmake_variables(survey),
                      .problem = facts.problem,
                      .notes = widest.notes};
  ecosystem.steps = [&survey, folder, on = widest.on](const Strings& needs) {
    return cmake_steps(survey, folder, cmake_switches_for(survey, on, needs), needs);
  };
  if (facts.tests_folder) {
    const std::string start = joined(folder, *facts.tests_folder);
    ecosystem.check = fmt::format("ctest --test-dir {} --output-on-failure", shell_path(start.empty() ? "." : start));
    ecosystem.check_needs = {k_ctest_need};
  }

  std::vector<Program> programs;
  for (const auto& [target, executable] : facts.executables) {
    Program& program = programs.emplace_back(executable.program);
    if (!executable.is_among_sources) program.path = joined(folder, program.path);
    program.needs = {target};
  }
  add_programs(ecosystem, programs, survey, given);
  if (contains(given.unbuilt, "/") || contains(given.command, "ctest"))
    ecosystem.benchmarks.push_back(
        {.rank = Rank::given, .needs = given.unbuilt.empty() ? ecosystem.check_needs : Strings()});
  return ecosystem;
}

}  // namespace arbor
