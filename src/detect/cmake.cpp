#include <fmt/format.h>

#include "detect/cmake_reader.h"
#include "detect/ecosystem.h"

namespace arbor {
namespace {

constexpr size_t k_most_switches = 12;

// A need is a -D option, or the name of a target that the default build leaves out.
Steps steps_for(const std::string& folder, const CMakeFacts& facts, const Strings& needs) {
  std::string configure = fmt::format("cmake -B {} -DCMAKE_BUILD_TYPE=Release", shell_path(folder));
  Strings targets;
  for (const std::string& need : needs) {
    if (need.starts_with("-D")) configure += " " + shell_word(need);
    if (!need.starts_with("-D")) targets.push_back(need);
  }
  const std::string build = fmt::format("cmake --build {}{}{}{}", shell_path(folder), k_jobs,
                                        targets.empty() ? "" : " --target all", shell_arguments(targets));
  if (!facts.fetches && !facts.fetches_in_build) return {.build = configure + " && " + build};
  configure += " -DFETCHCONTENT_UPDATES_DISCONNECTED=ON";
  return {configure + (facts.fetches_in_build ? " && " + build : ""), build, true};
}

}  // namespace

std::optional<Ecosystem> detect_cmake(const Survey& survey, const Invocation& given) {
  if (!survey.has("CMakeLists.txt")) return std::nullopt;
  CMakeReader reader(survey);
  const CMakeFacts facts = reader.read();
  // Something needs a switch if it is gone without it.
  std::map<std::string, CMakeFacts> without;
  for (const std::string& name : facts.switches) {
    if (without.size() < k_most_switches) without["-D" + name + "=ON"] = reader.read(name);
  }

  Strings inner_paths;
  for (const auto& [target, executable] : facts.executables)
    inner_paths.push_back(joined(executable.folder, executable.file));
  std::string folder = build_folder_for(given, inner_paths);
  if (folder.empty()) folder = survey.has("build") || survey.has_folder("build") ? "build-release" : "build";

  Ecosystem ecosystem{.name = "CMake", .program = "cmake", .sources = k_native_sources};
  ecosystem.env = variables_among(survey, {"CMAKE_TOOLCHAIN_FILE", "VCPKG_ROOT", "CUDACXX", "CUDAARCHS", "BOOST_ROOT"});
  ecosystem.steps = [folder, facts, without](const Strings& needs) {
    // What only the tests fetch is not fetched without them.
    CMakeFacts used = facts;
    for (const auto& [option, rest] : without) {
      if (is_among(option, needs)) continue;
      used.fetches = used.fetches && rest.fetches;
      used.fetches_in_build = used.fetches_in_build && rest.fetches_in_build;
    }
    return steps_for(folder, used, needs);
  };
  if (facts.has_tests && facts.testing_folder) {
    const std::string start = joined(folder, *facts.testing_folder);
    ecosystem.check = fmt::format("ctest --test-dir {} --output-on-failure", shell_path(start.empty() ? "." : start));
    for (const auto& [option, rest] : without) {
      if (!rest.has_tests || !rest.testing_folder) ecosystem.check_needs.push_back(option);
    }
  }

  std::vector<Program> programs;
  for (const auto& [target, executable] : facts.executables) {
    Program program{.path = joined(joined(folder, executable.folder), executable.file),
                    .sources = executable.sources,
                    .links_google_benchmark = executable.links_google_benchmark};
    for (const auto& [option, rest] : without) {
      if (!rest.executables.contains(target)) program.needs.push_back(option);
    }
    if (executable.is_left_out) program.needs.push_back(target);
    if (executable.is_left_out && is_test_name(target) && !ecosystem.check.empty())
      ecosystem.check_needs.push_back(target);
    programs.push_back(program);
  }
  add_programs(ecosystem, programs, survey, given);
  if (contains(given.unbuilt, "/") || contains(given.command, "ctest"))
    ecosystem.benchmarks.push_back(
        {.rank = Rank::given, .needs = given.unbuilt.empty() ? ecosystem.check_needs : Strings()});
  return ecosystem;
}

}  // namespace arbor
