#include "setup/init/ecosystems.h"

#include <fmt/format.h>

#include <algorithm>

#include "setup/init/patterns.h"

namespace arbor {
namespace {

constexpr const char* k_manifests =
    R"(CMakeLists\.txt|meson\.build|Cargo\.toml|go\.mod|pyproject\.toml|setup\.py|configure\.ac|GNUmakefile|[Mm]akefile)";

std::string in_folder(const std::string& folder, const std::string& command) {
  return folder.empty() || command.empty() ? command : fmt::format("cd {} && {}", shell_path(folder), command);
}

void move_to(const std::string& folder, Ecosystem& ecosystem) {
  ecosystem.steps = [folder, inner = ecosystem.steps](const Strings& needs) {
    Steps steps = inner(needs);
    steps.setup = in_folder(folder, steps.setup);
    steps.build = in_folder(folder, steps.build);
    for (std::string& path : steps.compiled) path = joined(folder, path);
    return steps;
  };
  ecosystem.check = in_folder(folder, ecosystem.check);
  for (Benchmark& benchmark : ecosystem.benchmarks) {
    benchmark.command = in_folder(folder, benchmark.command);
    benchmark.profile = in_folder(folder, benchmark.profile);
    if (!benchmark.results.empty()) benchmark.results = joined(folder, benchmark.results);
  }
  for (std::string& path : ecosystem.frozen) path = joined(folder, path);
  if (contains(ecosystem.python, "/")) ecosystem.python = shell_path(folder) + "/" + ecosystem.python;
  // The sandbox knows of these by itself only for a project at the root.
  if (ecosystem.name == "Cargo") ecosystem.caches.emplace_back("~/.cargo");
  if (ecosystem.name == "Go") add_each_once(ecosystem.caches, {"~/go/pkg", "~/.cache/go-build"});
}

// Whether `folder` can be built and run by itself, and is no mere part of a project above it.
bool is_project(const Survey& survey, const std::string& folder) {
  const auto has = [&](const char* name) { return survey.has(joined(folder, name)); };
  for (const char* script : {"CMakeLists.txt", "meson.build"}) {
    if (has(script)) return finds(survey.text(joined(folder, script)), R"((?im)^\s*project\s*\()");
  }
  return !survey.within(folder).paths(std::string(k_manifests) + R"(|requirements\.txt|bench(mark)?\.sh)").empty();
}

// The nearest project at or above where the user stands; empty if that is the root's.
std::string users_project(const Survey& survey) {
  std::string part;
  for (std::string folder = survey.current_folder; !folder.empty(); folder = folder_of(folder)) {
    if (!is_project(survey, folder)) continue;
    if (!fits(file_name(folder),
              "(?i)src|source|lib|include|tests?|bench(es|marks?)?|perf|docs?|examples?|scripts|tools"))
      return folder;
    part = folder;
  }
  return is_project(survey, "") ? "" : part;
}

// Those in the project, and those above it that name it.
Ecosystem scripts_for(const std::string& folder, const Survey& survey, Ecosystem own, const Ecosystem& all) {
  const auto drives_it = [&](const std::string& command) {
    const Invocation script(command, survey);
    return !script.files.empty() && !script.files[0].starts_with(folder + "/") && contains(script.text, folder);
  };
  move_to(folder, own);
  std::ranges::copy_if(all.benchmarks, std::back_inserter(own.benchmarks),
                       [&](const Benchmark& benchmark) { return drives_it(benchmark.command); });
  if (own.check.empty() && drives_it(all.check)) own.check = all.check;
  return own;
}

}  // namespace

bool stands_in(const Survey& survey, const std::string& folder) {
  return !folder.empty() && folder == users_project(survey);
}

std::string project_folder(const Survey& survey, const Invocation& given) {
  // A command of the user's runs at the root, wherever it was typed.
  if (std::string own = users_project(survey); !own.empty() && (given.command.empty() || contains(given.command, own)))
    return own;
  if (!survey.paths(std::string(k_manifests) + R"(|requirements\.txt|[^/]+\.(py|c|cc|cpp))").empty()) return "";
  Strings folders;
  for (const std::string& path : survey.paths(fmt::format("[^/]+/([^/]+/)?({})", k_manifests))) {
    if (!is_aside(path) && !is_test_name(path)) add_once(folders, folder_of(path));
  }
  for (const std::string& hint : {given.unbuilt, given.files.empty() ? "" : given.files[0], survey.current_folder}) {
    for (const std::string& folder : folders) {
      if ((hint + "/").starts_with(folder + "/")) return folder;
    }
  }
  std::stable_partition(folders.begin(), folders.end(),
                        [](const std::string& folder) { return !is_benchmark_name(folder); });
  return folders.empty() ? "" : folders[0];
}

Ecosystems detect_all(const Survey& survey, const Survey& project, const std::string& folder, const Invocation& given) {
  const Invocation inner = folder.empty() ? given : given.within(folder);
  Ecosystems found;
  for (const auto detect : {detect_cargo, detect_go, detect_cmake, detect_meson, detect_make}) {
    if (auto ecosystem = detect(project, inner)) found.push_back(std::move(*ecosystem));
  }
  const auto builds = [](const Ecosystem& ecosystem) { return !ecosystem.sources.empty(); };
  const auto python = detect_python(project, inner);
  if (std::ranges::none_of(found, builds) && !(python && python->builds_others)) {
    // A stray C file does not make a Python project one of C.
    if (auto bare = detect_bare_c(project, inner); bare && (!python || !bare->benchmarks.empty()))
      found.push_back(std::move(*bare));
  }
  if (python) found.insert(python->builds_others ? found.begin() : found.end(), *python);
  std::stable_partition(found.begin(), found.end(), builds);
  if (!folder.empty()) std::ranges::for_each(found, [&](Ecosystem& ecosystem) { move_to(folder, ecosystem); });

  // Of two ways to build the same sources, one that works here is the better.
  for (auto first = found.begin(); first != found.end(); ++first) {
    const auto rival = std::find_if(first, found.end(), [&](const Ecosystem& other) {
      return other.sources == first->sources && other.problem.empty() && survey.programs.contains(other.program);
    });
    if (rival != found.end()) std::rotate(first, rival, rival + 1);
  }
  // A few Python scripts beside a native project are no reason to make an environment.
  const bool is_python = !found.empty() && found[0].name == "Python";
  const auto python_of = [](const Survey& place) {
    return place.venv.empty() ? "python3" : shell_program(place.venv + "/bin/python");
  };
  Ecosystem scripts = detect_scripts(survey, is_python ? found[0].python : python_of(survey));
  if (stands_in(survey, folder))
    scripts =
        scripts_for(folder, survey, detect_scripts(project, is_python ? python->python : python_of(project)), scripts);
  found.push_back(std::move(scripts));
  return found;
}

std::vector<Contender> choices_in(const Ecosystems& ecosystems) {
  std::vector<Contender> choices;
  for (const Ecosystem& ecosystem : ecosystems) {
    const bool is_incidental = ecosystem.name == "Python" && &ecosystem != ecosystems.data();
    for (const Benchmark& benchmark : ecosystem.benchmarks) {
      if (!is_incidental || benchmark.rank <= Rank::tool) choices.push_back({&ecosystem, benchmark});
    }
  }
  // A claim with a command has found the very program; one without has only guessed.
  std::ranges::stable_sort(choices, {}, [](const Contender& choice) {
    const bool is_guess = choice.benchmark.rank == Rank::given && choice.benchmark.command.empty();
    return std::pair(choice.benchmark.rank, is_guess);
  });
  return choices;
}

}  // namespace arbor
