#include "detect/survey.h"

#include <algorithm>

#include "base/files.h"
#include "detect/patterns.h"

namespace arbor {

bool Survey::has_folder(const std::string& folder) const {
  const auto first = files.lower_bound(folder + "/");
  return first != files.end() && first->first.starts_with(folder + "/");
}

std::string Survey::text(const std::string& path) const {
  return has(path) ? replace_all(replace_all(decode_text(read(path)), "\r\n", "\n"), "\r", "\n") : "";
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
  static const Strings names{"cmake",   "make", "meson",        "cargo", "go",     "cc",    "autoreconf",
                             "python3", "uv",   "llama-server", "vllm",  "docker", "podman"};
  return names;
}

std::string package_name(std::string_view requirement) {
  return rewritten(lower(capture(requirement, R"(^\s*([\w.-]+))")), "[-_.]+", "-");
}

std::string folder_of(const std::string& path) {
  return fs::path(path).parent_path();
}

std::string file_name(const std::string& path) {
  return fs::path(path).filename();
}

std::string stem_of(const std::string& path) {
  return fs::path(path).stem();
}

std::string joined(const std::string& folder, const std::string& path) {
  std::string normal = (fs::path(folder) / path).lexically_normal();
  if (normal.size() > 1 && normal.ends_with('/')) normal.pop_back();
  return normal == "." ? "" : normal;
}

size_t depth_of(const std::string& path) {
  return static_cast<size_t>(std::ranges::count(path, '/'));
}

bool is_test_name(const std::string& path) {
  return finds(path, R"((?i)(^|[/_. -])((unit|conf|g|run|self)?test|(fuzz(er|ers|ing)?|smoke)([/_. -]|$)))") ||
         finds(path, R"([a-z]Tests?([/_.-]|$))") ||
         fits(file_name(path),
              R"((greatest|catch2?|catch_amalgamated|doctest|minunit|munit|unity|acutest|utest)\.\w+)");
}

bool is_benchmark_name(const std::string& path) {
  return finds(replace_all(lower(path), "workbench", ""), R"(bench|(^|[/_.-])(perf|speed_?test|bm_.*)([/_.-]|$))");
}

bool is_aside(const std::string& path) {
  return finds(
      path,
      R"((?i)(^|/)(\.[^/]+|_?examples?|samples?|demos?|docs?|guide|website|third[-_]?party|3rd[-_]?party|vendor(ed)?)"
      R"(|extern(als?)?|deps|subprojects|contrib|node_modules|site-packages)/)");
}

void add_once(Strings& list, const std::string& item) {
  if (!is_among(item, list)) list.push_back(item);
}

void add_each_once(Strings& list, const Strings& items) {
  for (const std::string& item : items) add_once(list, item);
}

}  // namespace arbor
