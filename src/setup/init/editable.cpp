#include "setup/init/editable.h"

#include <algorithm>

#include "base/files.h"
#include "setup/init/patterns.h"

namespace arbor {
namespace {

constexpr size_t k_most_named_files = 5;

// Matches `path`. What a glob or TOML cannot hold becomes `?`.
std::string literal(const std::string& path) {
  const std::string plain = rewritten(path, R"([*?\[\\\x00-\x1f\x7f]|^[ !]| $)", "?");
  return printable(plain) == plain ? plain : rewritten(plain, R"([\x80-\xff])", "?");
}

bool is_tooling(const std::string& path) {
  return finds(
      path,
      R"(^(example|demo)[^/]*$|(^|/)(setup\.py|noxfile\.py|build\.rs|conf\.py)$|^(_[^_]|(cmake|build-aux|ci|xtask)/))");
}

bool is_script_folder(const std::string& path) {
  return finds(path, R"(^(scripts?|tools|profiler|bindings|wrappers)/|^\w+-[^/]*\.py$)");
}

// A framework's header, such as minctest.h, and not the program's own latest.h.
bool is_test_framework(const Survey& survey, const std::string& path, const Strings& sources) {
  return finds(path, R"((?i)test\.h(pp)?$)") && std::ranges::none_of(sources, [&](const std::string& other) {
           return other != path && contains(survey.text(other), file_name(path));
         });
}

bool covers_any(const std::string& glob, const Strings& paths) {
  return std::ranges::any_of(paths, [&](const std::string& path) { return glob_matches(glob, path); });
}

std::string extension_of(const std::string& path) {
  return fs::path(path).extension();
}

// For the sources in one folder at the top, or for those at the top themselves.
Strings globs_for(const std::string& top, const Strings& sources, const Strings& others) {
  Strings globs;
  // At the top, a glob would let a patch add a module that takes the place of one that the tests import.
  if (sources.size() == 1 || (top.empty() && sources.size() <= k_most_named_files)) {
    std::ranges::transform(sources, std::back_inserter(globs), literal);
    return globs;
  }
  const std::string whole = literal(top) + "/**";
  const auto is_unrelated = [&](const std::string& path) {
    return glob_matches(whole, path) && !is_test_name(path) && !is_benchmark_name(path) &&
           !finds(path, R"(\.(md|pyi|typed)$)");
  };
  if (!top.empty() && std::ranges::none_of(others, is_unrelated)) return {whole};
  for (const std::string& path : sources) add_once(globs, (top.empty() ? "*" : whole + "/*") + extension_of(path));
  return globs;
}

// The widest exclusion of `path` that leaves every source in.
std::string exclusion_of(const std::string& path, const Strings& sources) {
  Strings choices;
  const std::string name = file_name(path);
  for (const char* glob : {"*test*", "*_test.*", "test_*", "*bench*", "*fuzz*", "example*"}) {
    if (glob_matches(glob, name)) choices.push_back(std::string("**/") + glob);
  }
  for (std::string folder = folder_of(path); !folder.empty(); folder = folder_of(folder))
    choices.insert(choices.begin(), literal(folder) + "/**");
  const auto safe = std::ranges::find_if(choices, [&](const std::string& glob) { return !covers_any(glob, sources); });
  return safe == choices.end() ? literal(path) : *safe;
}

}  // namespace

Strings editable_globs(const Survey& survey, const std::string& folder, const std::string& extensions,
                       const Strings& frozen) {
  if (!folder.empty()) {
    Strings inner_frozen;
    for (const std::string& path : frozen) inner_frozen.push_back(fs::path(path).lexically_relative(folder));
    Strings globs = editable_globs(survey.within(folder), "", extensions, inner_frozen);
    for (std::string& glob : globs) glob.insert(glob.starts_with('!') ? 1 : 0, literal(folder) + "/");
    return globs;
  }
  Strings sources = survey.paths(".*\\.(" + extensions + ")");
  std::erase_if(sources, [&](const std::string& path) {
    return !survey.files.at(path).is_tracked || is_test_name(path) || is_benchmark_name(path) || is_aside(path) ||
           is_tooling(path) || is_among(path, frozen);
  });
  std::erase_if(sources, [&, all = sources](const std::string& path) { return is_test_framework(survey, path, all); });
  if (!std::ranges::all_of(sources, is_script_folder)) std::erase_if(sources, is_script_folder);
  const std::set<std::string> known(sources.begin(), sources.end());
  Strings others;
  for (const auto& [path, file] : survey.files) {
    if (!known.contains(path)) others.push_back(path);
  }

  std::map<std::string, Strings> by_top;
  for (const std::string& path : sources)
    by_top[depth_of(path) == 0 ? "" : path.substr(0, path.find('/'))].push_back(path);
  Strings globs;
  for (const auto& [top, paths] : by_top) add_each_once(globs, globs_for(top, paths, others));

  // A new file of these names would become part of the tests, so they are excluded before there is one.
  Strings exclusions;
  if (contains(join(globs, " "), "*")) {
    if (covers_any("**/*.go", sources)) exclusions.emplace_back("**/*_test.go");
    if (covers_any("**/*.py", sources) && !survey.paths(R"((.*/)?test[^/]*\.py)").empty())
      exclusions.emplace_back("**/conftest.py");
  }
  for (const std::string& path : others) {
    const auto covers = [&](const std::string& glob) { return glob_matches(glob, path); };
    const bool is_harmless = finds(path, R"(\.(md|pyi|typed)$)") && !is_test_name(path) && !is_benchmark_name(path);
    if (!is_harmless && std::ranges::any_of(globs, covers) && std::ranges::none_of(exclusions, covers))
      exclusions.push_back(exclusion_of(path, sources));
  }
  for (const std::string& glob : exclusions) globs.push_back("!" + glob);
  return globs;
}

}  // namespace arbor
