#include "propose/agent/hot_spots.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

namespace arbor {
namespace {

constexpr size_t k_longest_head = 12;  // lines from a function's name to its body

size_t indent_width(std::string_view line) {
  return line.find_first_not_of(" \t");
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

size_t end_of_definition(const std::vector<std::string_view>& lines, size_t first) {
  const std::string_view head = trim(lines.at(first - 1));
  if (head.starts_with("def ") || head.starts_with("async def ")) {
    size_t last = first;
    for (size_t i = first; i < lines.size(); ++i) {
      if (trim(lines[i]).empty()) continue;
      if (indent_width(lines[i]) <= indent_width(lines[first - 1]) && !trim(lines[i]).starts_with(')')) break;
      last = i + 1;
    }
    return last;
  }
  int depth = 0;
  bool has_body = false;
  for (size_t i = first - 1; i < lines.size() && (has_body || i < first + k_longest_head); ++i) {
    for (const char c : lines[i].substr(0, lines[i].find("//"))) {
      if (c == ';' && !has_body) return 0;
      has_body = has_body || c == '{';
      depth += c == '{' ? 1 : c == '}' ? -1 : 0;
    }
    // The second test ends a function whose braces the preprocessor has unbalanced.
    if (has_body && (depth <= 0 || (lines[i].starts_with('}') && indent_width(lines[first - 1]) == 0))) return i + 1;
  }
  return 0;
}

std::optional<Definition> find_definition(const std::string& function, const Repository& repository,
                                          const std::string& tree, const Spec& spec) {
  const std::string name = identifier_in(function);
  if (name.empty()) return std::nullopt;
  const RE2 defines(fmt::format(R"(^\s*([\w:<>,*&\[\]~]+[\s*&]+|func \([^)]*\) )*([\w<>]+::)*{}\s*[(<\[])", name));
  static const RE2 statement(R"(^\s*(return|else|if|while|for|case|await|yield|new|throw)\b|;\s*$)");
  std::vector<Match> found =
      repository.search(tree, fmt::format("(^|[^A-Za-z0-9_]){} *[(<[]", name), "", 400).value_or(std::vector<Match>());
  std::erase_if(found, [&](const Match& match) {
    std::string line = match.text;
    RE2::GlobalReplace(
        &line,
        R"re(__attribute__ *\(\((?:[^()]|\([^()]*\))*\)\)|__launch_bounds__\([^()]*\)|\[\[.*?\]\]|pub\(\w+\)|"C")re",
        " ");
    return !RE2::PartialMatch(line, defines) || RE2::PartialMatch(line, statement);
  });
  // py-spy says which file it is in, and a library has a `forward` or a `run` of its own.
  if (std::string file; RE2::PartialMatch(function, R"(\(([^()]+\.py)(?::\d+)?\)$)", &file)) {
    std::erase_if(found, [&](const Match& match) {
      return !("/" + match.path).ends_with("/" + file) &&
             !file.ends_with("/" + match.path.substr(match.path.starts_with('@') ? match.path.find('/') + 1 : 0));
    });
  }
  const auto merit = [&](const Match& match) {
    const bool is_named = contains(lower(function), lower(fs::path(match.path).stem().string()));
    return (spec.is_editable(match.path) ? 4 : 0) + (is_named ? 2 : 0) + (trim(match.text).starts_with(name) ? 0 : 1);
  };
  std::ranges::stable_sort(found, std::greater(), merit);
  found.resize(std::min<size_t>(found.size(), 6));
  for (const Match& match : found) {
    const std::string content = repository.blob(fmt::format("{}:{}", tree, match.path));
    const auto first = static_cast<size_t>(match.line);
    if (const size_t last = end_of_definition(lines_of(content), first); last > 0)
      return Definition{match.path, first, last};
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
    if (found != ranking->end()) share = std::max(share.value_or(0), found->share);
  }
  return share;
}

}  // namespace arbor
