#include "setup/init/survey.h"

#include <algorithm>

#include "base/files.h"
#include "setup/init/patterns.h"

namespace arbor {

std::string ToolReply::relative(const std::string& path) const {
  return joined("", (fs::path(folder) / path).lexically_normal().lexically_relative(folder));
}

bool Survey::has_folder(const std::string& folder) const {
  const auto first = files.lower_bound(folder + "/");
  return first != files.end() && first->first.starts_with(folder + "/");
}

std::string Survey::text(const std::string& path) const {
  std::string plain = has(path) ? decode_text(read(path)) : "";
  std::erase(plain, '\0');  // as a shell does; no command can hold one
  return replace_all(plain, "\r\n", "\n");
}

Strings Survey::paths(const std::string& pattern) const {
  const std::string whole = "(?s)" + pattern;
  Strings found;
  for (const auto& [path, file] : files) {
    if (fits(path, whole)) found.push_back(path);
  }
  std::ranges::stable_sort(found, {}, depth_of);
  return found;
}

Survey Survey::within(const std::string& folder) const {
  const std::string prefix = folder + "/";
  Survey inner{.read = [outer = read, prefix](const std::string& path) { return outer(prefix + path); },
               .ask =
                   [outer = ask, folder](ToolQuery query) {
                     query.folder = joined(folder, query.folder);
                     return outer(query);
                   },
               .venv = venv.empty() ? "" : fs::path(venv).lexically_relative(folder).string(),
               .python_packages = python_packages,
               .programs = programs,
               .variables = variables};
  for (const auto& [path, file] : files) {
    if (path.starts_with(prefix)) inner.files[path.substr(prefix.size())] = file;
  }
  for (const std::string& path : ignored) {
    if (path.starts_with(prefix)) inner.ignored.insert(path.substr(prefix.size()));
  }
  return inner;
}

const Strings& looked_for_programs() {
  static const Strings names{"cmake",      "make",    "meson", "cargo",        "go",   "cc",
                             "autoreconf", "python3", "uv",    "llama-server", "vllm", "docker"};
  return names;
}

std::string package_name(std::string_view requirement) {
  return rewritten(lower(capture(requirement, R"(^\s*([\w.-]+))")), "[-_.]+", "-");
}

}  // namespace arbor
