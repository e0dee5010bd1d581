#include "exec/home_view.h"

#include <fcntl.h>
#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "exec/private_files.h"

namespace arbor {
namespace {

class Tools {
 public:
  // The installation that `path` is a part of, and those that it starts in turn.
  void add(fs::path path) {
    path = path.lexically_normal();
    if (!path.has_filename()) path = path.parent_path();
    std::error_code unreadable;
    if (!path.is_absolute() || !fs::exists(path, unreadable) || !m_seen.insert(path).second) return;
    const bool is_folder = fs::is_directory(path, unreadable);
    if (fs::is_symlink(path, unreadable)) add(path.parent_path() / fs::read_symlink(path, unreadable));
    if (std::string base; RE2::PartialMatch(small_text(path / "pyvenv.cfg"), "(?m)^home = (.*)", &base)) add(base);
    if (!is_within(path, m_home) || is_shared(path)) return;
    m_found.insert(path);
    const fs::path folder = is_folder ? path : path.parent_path();
    if (is_installation(folder.parent_path(), folder.filename())) add(folder.parent_path());
    // A program that is linked onto PATH loads what lies beside it.
    if (!is_folder && is_installation(folder, "")) add(folder);
    if (const size_t packages = path.string().find("/node_modules/"); packages != std::string::npos)
      add(path.string().substr(0, packages) + "/node_modules");
  }

  void add_programs_of(const fs::path& folder) {
    add(folder);
    std::error_code unreadable;
    for (const auto& entry : fs::directory_iterator(folder, unreadable)) {
      if (!entry.is_symlink(unreadable) && !is_within(folder, m_home)) continue;
      if (entry.is_symlink(unreadable)) add(entry.path());
      // A launcher names the program that it stands for.
      const std::string text = is_within(folder, m_home) ? small_text(entry.path(), 4000) : "";
      for (const fs::path& named : files_named_in(text.starts_with("#!") ? text : "")) {
        if (is_program(named)) add(named);
      }
    }
  }

  [[nodiscard]] std::vector<fs::path> outermost() const {
    std::vector<fs::path> paths;
    for (const fs::path& path : m_found) {
      if (paths.empty() || !is_within(path, paths.back())) paths.push_back(path);
    }
    return paths;
  }

 private:
  [[nodiscard]] bool is_shared(const fs::path& path) const {
    return is_within(m_home, path) || std::ranges::count(m_shared, path) > 0;
  }

  // A project of the user's may have a bin folder too.
  static bool is_installation(const fs::path& folder, const std::string& part) {
    std::error_code unreadable;
    if (fs::exists(folder / ".git", unreadable)) return false;
    return is_among(part, {"bin", "sbin", "shims"}) || fs::exists(folder / "lib", unreadable);
  }

  fs::path m_home = environment_value("HOME");
  std::vector<fs::path> m_shared = in_home("shared");
  std::set<fs::path> m_seen, m_found;
};

}  // namespace

std::vector<fs::path> files_named_in(std::string_view command) {
  std::vector<fs::path> files;
  for (const std::string_view part : split(command, " \t\n;&|<>()'\"=:!")) {
    std::string word(part);
    RE2::Replace(&word, R"(^(~|\$HOME|\$\{HOME\})/)", environment_value("HOME") + "/");
    if (std::error_code unreadable; word.starts_with('/') && fs::is_regular_file(word, unreadable))
      files.emplace_back(word);
  }
  return files;
}

bool is_program(const fs::path& file) {
  const Descriptor opened(open(file.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  std::string start(4, ' ');
  return access(file.c_str(), X_OK) == 0 && opened && read(opened.get(), start.data(), start.size()) > 0 &&
         (start.starts_with("#!") || start == "\177ELF");
}

std::vector<fs::path> programs_of(const Spec& spec) {
  std::vector<fs::path> files =
      files_named_in(join({spec.target.build, spec.target.check, spec.workload.command}, "\n"));
  std::erase_if(files, [](const fs::path& file) { return !is_program(file); });
  return files;
}

std::vector<fs::path> tools_in_home(const Environment& variables, const std::vector<fs::path>& programs) {
  Tools tools;
  for (const fs::path& path : in_home("toolchains")) tools.add(path);
  for (const fs::path& path : programs) tools.add(path);
  for (const auto& [name, value] : variables) {
    if (name == "XDG_CACHE_HOME" || name == "HF_HOME" || is_secret_setting(name)) continue;
    for (const std::string_view path : split(value, ":"))
      name == "PATH" ? tools.add_programs_of(path) : tools.add(path);
  }
  return tools.outermost();
}

}  // namespace arbor
