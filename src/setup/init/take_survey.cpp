#include "setup/init/take_survey.h"

#include <unistd.h>

#include <memory>
#include <tuple>

#include "base/error.h"
#include "setup/init/patterns.h"
#include "setup/init/tool_runner.h"

namespace arbor {
namespace {

constexpr uintmax_t k_largest_read = 2'000'000;
constexpr size_t k_most_entries = 2000;  // looked at in one ignored folder
constexpr double k_python_seconds = 20;

bool holds(const fs::path& folder, const char* name) {
  return access((folder / name).c_str(), F_OK) == 0;
}

std::string read_if_small(const fs::path& path) try {
  return fs::is_regular_file(path) && fs::file_size(path) <= k_largest_read ? read_file(path) : "";
} catch (const std::runtime_error&) {
  return "";
}

Strings names_in(const fs::path& folder) {
  Strings names;
  std::error_code unreadable;
  for (fs::directory_iterator entry(folder, unreadable), end; entry != end && names.size() < k_most_entries;
       entry.increment(unreadable))
    names.push_back(entry->path().filename());
  return names;
}

void add_ignored(Survey& survey, const fs::path& root, const std::string& path) {
  survey.ignored.insert(path);
  if (holds(root / path, "pyvenv.cfg")) {
    // The one that is nearest above where the user stands is best.
    const auto rank = [&](const std::string& venv) {
      const std::string owner = folder_of(venv);
      const bool is_above = owner.empty() || (survey.current_folder + "/").starts_with(owner + "/");
      return std::tuple(is_above, is_above ? depth_of(venv) : 0, file_name(venv) == ".venv");
    };
    if (survey.venv.empty() || rank(path) > rank(survey.venv)) survey.venv = path;
    return;
  }
  for (const std::string& name : names_in(root / path)) {
    if (finds(name, R"((?i)\.gguf$|^meson-private$)")) survey.ignored.insert(joined(path, name));
    if (!finds(path, "(?i)model|weight")) continue;
    for (const std::string& inner : names_in(root / path / name)) {
      if (lower(inner).ends_with(".gguf")) survey.ignored.insert(joined(joined(path, name), inner));
    }
  }
}

// An environment or a build folder that nothing ignores is still no part of the project.
void add_untracked(Survey& survey, const fs::path& root, const std::string& path) {
  for (std::string folder = folder_of(path); !folder.empty(); folder = folder_of(folder)) {
    if (survey.ignored.contains(folder)) return;
  }
  for (std::string folder = folder_of(path); !folder.empty(); folder = folder_of(folder)) {
    for (const char* mark : {"pyvenv.cfg", "CMakeCache.txt", "meson-private", "CACHEDIR.TAG"}) {
      if (holds(root / folder, mark)) return add_ignored(survey, root, folder);
    }
  }
  survey.files[path] = {.is_tracked = false, .is_executable = access((root / path).c_str(), X_OK) == 0};
}

// An environment's own Python would run the .pth files in it, so its folders are listed instead.
Strings python_folders(const Survey& survey, const fs::path& root) {
  Strings folders;
  if (!survey.venv.empty()) {
    const fs::path venv = root / survey.venv;
    for (const std::string& version : names_in(venv / "lib"))
      folders.push_back(venv / "lib" / version / "site-packages");
    if (!finds(read_if_small(venv / "pyvenv.cfg"), R"(system-site-packages\s*=\s*true)")) return folders;
  }
  const fs::path python = find_program("python3", environment_value("PATH"));
  if (python.empty() || is_within(python, root)) return folders;
  Environment environment = host_environment();
  environment.erase("PYTHONPATH");
  // With -S it reads no .pth file either.
  const Finished asked = run({.arguments = {python, "-S", "-c",
                                            "import site\nprint(*site.getsitepackages(), site.getusersitepackages(), "
                                            "sep='\\n')"},
                              .environment = environment,
                              .seconds = k_python_seconds});
  for (const std::string_view folder : split(asked.out, "\n")) folders.emplace_back(folder);
  const fs::path libraries = python.parent_path().parent_path() / "lib";  // of an environment that is active
  if (!holds(libraries.parent_path(), "pyvenv.cfg")) return folders;
  folders.clear();
  for (const std::string& version : names_in(libraries)) folders.push_back(libraries / version / "site-packages");
  return folders;
}

}  // namespace

Survey take_survey(const Repository& repository, bool is_sandboxed) {
  const fs::path& root = repository.root();
  Survey survey{.read = [root](const std::string& path) { return read_if_small(root / path); },
                .current_folder = joined("", fs::current_path().lexically_relative(root))};
  Strings content;
  for (const FileChange& file : repository.files(repository.head())) {
    if (file.mode == "160000") content.push_back(file.path);
    if (file.mode == "160000" && !holds(root / file.path, ".git")) survey.absent_submodules.push_back(file.path);
    if (file.mode != "160000") survey.files[file.path] = {.is_executable = file.mode == "100755"};
  }
  for (const std::string& path : repository.untracked(false)) add_untracked(survey, root, path);
  for (const std::string& path : repository.untracked(true))
    holds(root / folder_of(path), "pyvenv.cfg") ? add_ignored(survey, root, folder_of(path))
                                                : add_ignored(survey, root, path);
  for (const auto& [path, file] : survey.files) content.push_back(path);
  const auto tools =
      std::make_shared<ToolRunner>(root, content, Strings(survey.ignored.begin(), survey.ignored.end()), is_sandboxed);
  survey.ask = [tools](const ToolQuery& query) { return tools->ask(query); };

  for (const std::string& name : looked_for_programs()) {
    if (!find_program(name, environment_value("PATH")).empty()) survey.programs.insert(name);
  }
  for (const auto& [name, value] : host_environment()) survey.variables.insert(name);
  for (const std::string& folder : survey.paths(R"(.*\.py)").empty() ? Strings() : python_folders(survey, root)) {
    for (const std::string& name : names_in(folder)) {
      const std::string package = capture(name, R"(^([^-]+).*\.(?:dist|egg)-info$)");
      if (!package.empty()) survey.python_packages.insert(package_name(package));
    }
  }
  return survey;
}

}  // namespace arbor
