#include "setup/init/paths.h"

#include <algorithm>

#include "base/files.h"
#include "setup/init/patterns.h"

namespace arbor {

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
