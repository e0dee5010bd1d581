#include "propose/agent/hot_spots.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "source/source_file.h"

namespace arbor {
namespace {

constexpr size_t k_most_files_read = 20;

// The files that may define `name`. A large library has hundreds of namesakes, so those that have taken time come
// first.
Strings files_naming(const std::string& name, const std::string& function, const Repository& repository,
                     const std::string& tree, const Profile& profile) {
  // A definition is indented less than a call, and does not end in a semicolon.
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
  Strings seen;
  for (const Bottleneck& hot : profile.finest()) {
    const std::string path = hot.lines.empty() ? "" : hot.lines[0].file;
    if (path.empty() || fs::path(path).is_absolute() || path.starts_with("..") || !may_be_it(path) ||
        is_among(path, seen) || paths.size() == k_most_files_read / 2)
      continue;
    seen.push_back(path);
    const auto blob = repository.resolve(fmt::format("{}:{}", tree, path));
    if (blob && contains(repository.blob(*blob), name)) paths.push_back(path);
  }
  for (const Match& match : found) {
    if (paths.size() < k_most_files_read && !trim(match.text).ends_with(';') && may_be_it(match.path) &&
        !is_among(match.path, paths))
      paths.push_back(match.path);
  }
  return paths;
}

// In `path`, of the functions called `name`, or of any if that is empty. 0 if there is none.
size_t hottest_line(const Profile& profile, const std::string& name, const std::string& path) {
  for (const Bottleneck& function : profile.finest()) {
    const auto line = std::ranges::find(function.lines, path, &HotLine::file);
    if (line != function.lines.end() && (name.empty() || identifier_in(function.name) == name))
      return static_cast<size_t>(line->line);
  }
  return 0;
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

std::optional<Definition> definition_in(const std::string& path, const std::string& text, const std::string& name,
                                        size_t near) {
  std::vector<Definition> namesakes;
  for (const SourceFunction& function : all_functions(path, text)) {
    if (function.name == name || name.empty())
      namesakes.push_back({path, line_at(text, function.name_start),
                           line_at(text, text.find_last_not_of(" \t\r\n", function.end - 1))});
  }
  const auto distance = [&](const Definition& one) {
    return near < one.first_line ? one.first_line - near : near - std::min(near, one.last_line);
  };
  return namesakes.empty() ? std::nullopt : std::optional(std::ranges::min(namesakes, {}, distance));
}

std::optional<Definition> find_definition(const std::string& function, const Repository& repository,
                                          const std::string& tree, const Spec& spec, const Profile& profile) {
  const std::string name = identifier_in(function);
  if (name.empty()) return std::nullopt;
  Strings paths = files_naming(name, function, repository, tree, profile);
  std::ranges::stable_sort(paths, std::greater(), [&](const std::string& path) {
    return std::tuple(spec.is_editable(path), hottest_line(profile, name, path) > 0,
                      contains(lower(function), lower(fs::path(path).stem().string())));
  });
  for (const std::string& path : paths) {
    // A method with no time of its own is most likely in the class that has the time.
    const size_t own = hottest_line(profile, name, path);
    const size_t near = own > 0 ? own : hottest_line(profile, "", path);
    if (auto definition = definition_in(path, repository.blob(fmt::format("{}:{}", tree, path)), name, near))
      return definition;
  }
  // A macro may have made its name.
  const auto sampled = std::ranges::find(profile.finest(), function, &Bottleneck::name);
  if (sampled == profile.finest().end() || sampled->lines.empty()) return std::nullopt;
  const HotLine& hot = sampled->lines[0];
  const auto blob = fs::path(hot.file).is_relative() && spec.is_editable(hot.file)
                        ? repository.resolve(tree + ":" + hot.file)
                        : std::nullopt;
  const auto line = static_cast<size_t>(hot.line);
  const auto around = blob ? definition_in(hot.file, repository.blob(*blob), "", line) : std::nullopt;
  return around && around->first_line <= line && line <= around->last_line ? around : std::nullopt;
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
