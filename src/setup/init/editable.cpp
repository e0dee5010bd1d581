#include "setup/init/editable.h"

#include <algorithm>

#include "base/files.h"
#include "setup/init/ecosystem.h"
#include "setup/init/patterns.h"

namespace arbor {
namespace {

constexpr size_t k_most_named_files = 5;
constexpr const char* k_header_name = R"(\.(h|hh|hpp|hxx|cuh)$)";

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

// Those of `sources` that are of a compiled language, and that the build does not use. Any file name in quotes or
// angle brackets counts as included.
std::set<std::string> unbuilt_among(const Survey& survey, const Strings& sources, const Strings& compiled) {
  const std::string is_compiled = std::string(R"(.*\.(rs|)") + k_native_sources + ")";
  std::multimap<std::string, std::string> unreached;  // by file name
  for (const std::string& path : survey.paths(is_compiled)) unreached.emplace(file_name(path), path);
  std::set<std::string> reached(compiled.begin(), compiled.end());
  for (Strings pending = compiled; !pending.empty();) {
    const std::string text = survey.text(pending.back());
    pending.pop_back();
    for (const std::string& name : captures(text, R"((?m)^\s*#?\s*(?:include|define)\b.*?([\w.+-]+\.\w+)[">'])")) {
      for (auto [file, end] = unreached.equal_range(name); file != end; ++file) {
        if (reached.insert(file->second).second) pending.push_back(file->second);
      }
      unreached.erase(name);
    }
  }
  std::set<std::string> unbuilt;
  for (const std::string& path : sources) {
    if (fits(path, is_compiled) && !reached.contains(path)) unbuilt.insert(path);
  }
  return unbuilt.size() == sources.size() ? std::set<std::string>() : unbuilt;
}

// The sources by the folder that a user would name for them: the one at the top, or each `src` below it.
std::map<std::string, Strings> by_source_folder(const Strings& sources) {
  std::map<std::string, Strings> by_top;
  for (const std::string& path : sources) by_top[capture(path, "^([^/]*)/")].push_back(path);
  std::map<std::string, Strings> groups;
  for (const auto& [top, paths] : by_top) {
    std::map<std::string, Strings> inner;
    for (const std::string& path : paths) inner[capture(path, "^(src|.*?/src)/")].push_back(path);
    if (inner.contains("") || inner.size() > k_most_named_files) inner = {{top, paths}};
    groups.merge(inner);
  }
  return groups;
}

// For the sources in one folder, or for those at the root.
Strings globs_for(const std::string& folder, const Strings& sources, const Strings& others, const Strings& frozen) {
  Strings globs;
  // Python looks for a module beside its script first, so a new one there could replace what a test imports.
  const auto is_beside = [&](const std::string& path) { return path.ends_with(".py") && folder_of(path) == folder; };
  if (sources.size() <= k_most_named_files && std::ranges::all_of(sources, is_beside) &&
      (folder.empty() || std::ranges::any_of(frozen, is_beside))) {
    std::ranges::transform(sources, std::back_inserter(globs), literal);
    return globs;
  }
  const std::string whole = literal(folder) + "/**";
  const auto is_unrelated = [&](const std::string& path) {
    return glob_matches(whole, path) && !is_test_name(path) && !is_benchmark_name(path) &&
           !finds(path, R"(\.(md|pyi|typed)$)");
  };
  if (!folder.empty() && std::ranges::none_of(others, is_unrelated)) return {whole};
  const std::string any = folder.empty() ? "*" : whole + "/*";
  for (const std::string& path : sources) add_once(globs, any + extension_of(path));
  const auto has = [&](const char* pattern) {
    return std::ranges::any_of(sources, [&](const std::string& path) { return finds(path, pattern); });
  };
  if (has(R"(\.(c|cc|cpp|cxx|cu)$)") && !has(k_header_name)) globs.push_back(any + ".h");
  std::ranges::sort(globs);
  return globs;
}

// The widest exclusion of `path` that leaves every source in. A pattern for names must stand for several `unwanted`.
std::string exclusion_of(const std::string& path, const Strings& sources, const Strings& unwanted) {
  Strings choices;
  for (const char* glob : {"*test*", "*_test.*", "test_*", "*bench*", "*fuzz*", "example*"}) {
    const auto fits_it = [&](const std::string& other) { return glob_matches(glob, file_name(other)); };
    if (fits_it(path) && std::ranges::count_if(unwanted, fits_it) > 1) choices.push_back(std::string("**/") + glob);
  }
  for (std::string folder = folder_of(path); !folder.empty(); folder = folder_of(folder))
    choices.insert(choices.begin(), literal(folder) + "/**");
  const auto safe = std::ranges::find_if(choices, [&](const std::string& glob) { return !covers_any(glob, sources); });
  return safe == choices.end() ? literal(path) : *safe;
}

}  // namespace

Strings editable_globs(const Survey& survey, const std::string& folder, const SourceHints& hints) {
  if (!folder.empty()) {
    SourceHints inner = hints;
    for (Strings* paths : {&inner.compiled, &inner.frozen}) {
      for (std::string& path : *paths) path = fs::path(path).lexically_relative(folder);
    }
    Strings globs = editable_globs(survey.within(folder), "", inner);
    for (std::string& glob : globs) glob.insert(glob.starts_with('!') ? 1 : 0, literal(folder) + "/");
    return globs;
  }
  Strings sources = survey.paths(".*\\.(" + hints.extensions + ")");
  std::erase_if(sources, [&](const std::string& path) {
    return !survey.files.at(path).is_tracked || is_test_name(path) || is_benchmark_name(path) || is_aside(path) ||
           is_tooling(path) || is_among(path, hints.frozen);
  });
  std::erase_if(sources, [&, all = sources](const std::string& path) { return is_test_framework(survey, path, all); });
  if (!std::ranges::all_of(sources, is_script_folder)) std::erase_if(sources, is_script_folder);
  const std::set<std::string> known(sources.begin(), sources.end());
  Strings others;
  for (const auto& [path, file] : survey.files) {
    if (!known.contains(path)) others.push_back(path);
  }
  const std::set<std::string> unbuilt =
      hints.compiled.empty() ? std::set<std::string>() : unbuilt_among(survey, sources, hints.compiled);
  std::erase_if(sources, [&](const std::string& path) { return unbuilt.contains(path); });

  Strings globs;
  for (const auto& [group, paths] : by_source_folder(sources))
    add_each_once(globs, globs_for(group, paths, others, hints.frozen));
  // A header that nothing includes is not worth a pattern of its own.
  std::ranges::copy_if(unbuilt, std::back_inserter(others),
                       [](const auto& path) { return !finds(path, k_header_name); });

  // A new file of these names would become part of the tests, so they are excluded before there is one.
  Strings exclusions;
  if (contains(join(globs, " "), "*")) {
    if (covers_any("**/*.go", sources)) exclusions.emplace_back("**/*_test.go");
    if (covers_any("**/*.py", sources) && !survey.paths(R"((.*/)?test[^/]*\.py)").empty())
      exclusions.emplace_back("**/conftest.py");
  }
  const auto is_covered_by = [](const Strings& patterns, const std::string& path) {
    return std::ranges::any_of(patterns, [&](const std::string& glob) { return glob_matches(glob, path); });
  };
  std::erase_if(others, [&](const std::string& path) {
    const bool is_harmless = finds(path, R"(\.(md|pyi|typed)$)") && !is_test_name(path) && !is_benchmark_name(path);
    return is_harmless || !is_covered_by(globs, path);
  });
  for (const std::string& path : others) {
    if (!is_covered_by(exclusions, path)) exclusions.push_back(exclusion_of(path, sources, others));
  }
  for (const std::string& glob : exclusions) globs.push_back("!" + glob);
  return globs;
}

}  // namespace arbor
