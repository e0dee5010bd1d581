#include "propose/agent/hot_spots.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "source/source_file.h"

namespace arbor {
namespace {

constexpr size_t k_most_files_read = 20;

// The files that may define `name`. A definition is indented less than a call, and does not end in a semicolon.
Strings files_naming(const std::string& name, const std::string& function, const Repository& repository,
                     const std::string& tree) {
  std::vector<Match> found =
      repository.search(tree, fmt::format("(^|[^A-Za-z0-9_]){} *[(<[=]", name), "", 400).value_or(std::vector<Match>());
  std::ranges::stable_sort(found, {}, [](const Match& match) { return match.text.find_first_not_of(" \t"); });
  // py-spy says which file it is in, and a library has a `forward` or a `run` of its own.
  std::string file;
  RE2::PartialMatch(function, R"(\(([^()]+\.py)(?::\d+)?\)$)", &file);
  const auto may_be_it = [&](const std::string& path) {
    return file.empty() || ("/" + path).ends_with("/" + file) ||
           file.ends_with("/" + path.substr(path.starts_with('@') ? path.find('/') + 1 : 0));
  };
  Strings paths;
  for (const Match& match : found) {
    if (paths.size() < k_most_files_read && !trim(match.text).ends_with(';') && may_be_it(match.path) &&
        !is_among(match.path, paths))
      paths.push_back(match.path);
  }
  return paths;
}

}  // namespace

std::string identifier_in(const std::string& function) {
  std::string plain = function;
  while (RE2::GlobalReplace(&plain, R"(<[^<>]*>|\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}| const$)", "") > 0) {
  }
  std::string name;
  RE2::PartialMatch(plain, R"(([A-Za-z_]\w*)\W*$)", &name);
  return name;
}

std::optional<Definition> definition_in(const std::string& path, const std::string& text, const std::string& name) {
  const std::vector<SourceFunction> functions = all_functions(path, text);
  const auto found = std::ranges::find(functions, name, &SourceFunction::name);
  if (found == functions.end()) return std::nullopt;
  const auto line_of = [&](size_t offset) {
    return 1 + static_cast<size_t>(std::ranges::count(std::string_view(text).substr(0, offset), '\n'));
  };
  return Definition{path, line_of(found->name_start), line_of(text.find_last_not_of(" \t\r\n", found->end - 1))};
}

std::optional<Definition> find_definition(const std::string& function, const Repository& repository,
                                          const std::string& tree, const Spec& spec) {
  const std::string name = identifier_in(function);
  if (name.empty()) return std::nullopt;
  Strings paths = files_naming(name, function, repository, tree);
  std::ranges::stable_sort(paths, std::greater(), [&](const std::string& path) {
    return std::pair(spec.is_editable(path), contains(lower(function), lower(fs::path(path).stem().string())));
  });
  for (const std::string& path : paths) {
    if (auto definition = definition_in(path, repository.blob(fmt::format("{}:{}", tree, path)), name))
      return definition;
  }
  return std::nullopt;
}

bool is_telling(const Profile& profile) {
  return profile.samples >= 20 || !profile.command.empty();
}

std::optional<double> share_in(const Profile& profile, const std::string& function) {
  if (!is_telling(profile)) return std::nullopt;
  std::optional<double> share;
  for (const auto* ranking : {&profile.bottlenecks, &profile.by_source}) {
    const auto found =
        std::ranges::find_if(*ranking, [&](const Bottleneck& one) { return identifier_in(one.name) == function; });
    if (found != ranking->end()) share = std::max({share.value_or(0), found->share, found->inclusive});
  }
  return share;
}

}  // namespace arbor
