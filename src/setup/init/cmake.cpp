#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "setup/init/cmake_reader.h"
#include "setup/init/ecosystem.h"
#include "setup/init/manifests.h"

namespace arbor {
namespace {

std::string option_for(const std::string& name) {
  return "-D" + name + "=ON";
}

// The options without which `holds` does not. A switch is left off wherever the others are enough.
Strings options_for(CMakeReader& reader, const std::function<bool(const CMakeFacts&)>& holds) {
  Strings left_off;
  Strings options;
  for (const std::string& name : reader.read().switches) {
    left_off.push_back(name);
    if (holds(reader.read(left_off))) continue;
    left_off.pop_back();
    options.push_back(option_for(name));
  }
  return options;
}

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
  const auto reader = std::make_shared<CMakeReader>(survey);
  const CMakeFacts& facts = reader->read();
  Strings inner_paths;
  for (const auto& [target, executable] : facts.executables)
    inner_paths.push_back(joined(executable.folder, executable.file));
  std::string folder = build_folder_for(given, inner_paths);
  if (folder.empty()) folder = survey.has("build") || survey.has_folder("build") ? "build-release" : "build";

  Ecosystem ecosystem{.name = "CMake", .program = "cmake", .sources = k_native_sources};
  ecosystem.env = variables_among(survey, {"CMAKE_TOOLCHAIN_FILE", "VCPKG_ROOT", "CUDACXX", "CUDAARCHS", "BOOST_ROOT"});
  if (facts.is_partial) ecosystem.notes.push_back(note_on_partial_reading("CMakeLists.txt"));
  ecosystem.steps = [folder, reader](const Strings& needs) {
    // What only the tests fetch is not fetched without them.
    Strings left_off(reader->read().switches.begin(), reader->read().switches.end());
    std::erase_if(left_off, [&](const std::string& name) { return is_among(option_for(name), needs); });
    return steps_for(folder, reader->read(left_off), needs);
  };
  if (facts.has_tests && facts.testing_folder) {
    const std::string start = joined(folder, *facts.testing_folder);
    ecosystem.check = fmt::format("ctest --test-dir {} --output-on-failure", shell_path(start.empty() ? "." : start));
    ecosystem.check_needs =
        options_for(*reader, [](const CMakeFacts& rest) { return rest.has_tests && rest.testing_folder; });
  }

  std::vector<Program> programs;
  for (const auto& [target, executable] : facts.executables) {
    Program program{.path = joined(joined(folder, executable.folder), executable.file),
                    .sources = executable.sources,
                    .links_google_benchmark = executable.links_google_benchmark};
    program.needs =
        options_for(*reader, [name = target](const CMakeFacts& rest) { return rest.executables.contains(name); });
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
