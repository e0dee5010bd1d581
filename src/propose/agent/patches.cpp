#include "propose/agent/patches.h"

#include <re2/re2.h>

namespace arbor {
namespace {

enum class Directives { kept, dropped };

// Tools read some comments: "#!/bin/sh", "# cython: ...", "//go:noinline", "/*#__PURE__*/". Unlike prose, they start
// right at the mark, or with a sign or a lower-case key. Taking a remark for one only costs a measurement.
bool is_directive(std::string_view comment) {
  static const RE2 shape(R"(^([^\s*/!#=-]|!\S|/ <|\s*([a-z][\w.-]*(:| *=)|[#@+$"]\w|-\*-|/// |)"
                         R"((pragma|define|undef|include|pythran|omp|fall[ -]?thr\w+)\b)|.*coding[:=]))",
                         RE2::Latin1);
  return RE2::PartialMatch(std::string(comment.substr(0, 200)), shape);
}

// `is_open` says whether a block comment goes on from the line before.
std::string without_comments(std::string line, const std::string& path, bool& is_open, Directives directives) {
  static const RE2 like_c(
      R"(\.(c|cc|cpp|cxx|h|hh|hpp|hxx|inl|inc|ipp|tcc|metal|S|cu|cuh|hip|cl|rs|go|java|js|ts|kt|swift|cs|zig)$)");
  // Each pattern skips strings, in which a comment's mark means nothing.
  static const RE2 to_slashes(R"(^((?:[^"'/]|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|/[^/*])*)(//|/\*))");
  static const RE2 like_sh(R"((\.(py|pyx|sh|bash|rb|pl|r|jl|toml|ya?ml|cmake|mk)|Makefile|CMakeLists\.txt)$)");
  static const RE2 to_hash(R"(^((?:[^"'#]|"(?:[^"\\]|\\.)*"|'[^']*'|[^\s"']#)*\s|)#(.*)$)");
  if (!RE2::PartialMatch(path, like_c)) {
    std::string code;
    std::string comment;
    if (!RE2::PartialMatch(path, like_sh) || !RE2::FullMatch(line, to_hash, &code, &comment)) return line;
    return directives == Directives::kept && is_directive(comment) ? line : code;
  }
  std::string code;
  re2::StringPiece rest(line);
  for (std::string before, mark; true;) {
    const size_t close = is_open ? rest.find("*/") : 0;
    if (close == re2::StringPiece::npos) return code;
    if (std::exchange(is_open, false)) rest.remove_prefix(close + 2);
    if (!RE2::Consume(&rest, to_slashes, &before, &mark)) return code.append(rest.data(), rest.size());
    code += before;
    if (directives == Directives::kept && is_directive({rest.data(), rest.size()}))
      return code.append(mark).append(rest.data(), rest.size());
    if (mark == "//") return code;
    is_open = true;
  }
}

std::string changed_lines(const Change& change, Directives directives) {
  std::string text;
  for (const std::string& patch : change.patches) {
    std::string path;
    std::array<bool, 2> is_open{};  // in the old text, and in the new
    bool is_in_hunk = false;
    const auto lines = lines_of(patch);
    for (size_t i = 0; i < lines.size(); ++i) {
      const std::string_view line = lines[i];
      if (line.starts_with("--- ") && i + 1 < lines.size() && lines[i + 1].starts_with("+++ ")) {
        path = trim(contains(lines[i + 1], "/dev/null") ? line.substr(4) : lines[i + 1].substr(4));
        text += "In " + path.substr(path.find('/') + 1) + ":\n";
      }
      if (line.starts_with("@@")) is_open = {};
      is_in_hunk = line.starts_with("@@") ||
                   (is_in_hunk && !line.starts_with("diff ") &&
                    !(line.starts_with("--- ") && i + 1 < lines.size() && lines[i + 1].starts_with("+++ ")));
      for (const size_t side : {0, 1}) {
        if (!is_in_hunk || !(line.starts_with(' ') || line.starts_with("-+"[side]))) continue;
        const std::string code = without_comments(std::string(line.substr(1)), path, is_open.at(side), directives);
        if (line[0] != ' ' && !trim(code).empty())
          text.append(1, line[0]).append(code, 0, code.find_last_not_of(" \t") + 1).append("\n");
      }
    }
  }
  return text;
}

// A little context tells one place from another that gets the same lines.
std::string key_of(const Change& change) {
  std::string places;
  for (const std::string& patch : change.patches) {
    std::string_view previous;
    for (const std::string_view line : lines_of(patch)) {
      if ((line.starts_with('+') || line.starts_with('-')) && previous.starts_with(' ')) places += trim(previous);
      previous = line;
    }
  }
  const std::string code = changed_lines(change, Directives::kept);
  const bool is_only_comments = !contains(code, "\n+") && !contains(code, "\n-");
  return digest((is_only_comments ? join(change.patches, "") : code + places) + describe(change.knobs));
}

}  // namespace

std::string changed_code(const Change& change) {
  return changed_lines(change, Directives::dropped);
}

std::string code_in(const std::string& path, std::string_view content) {
  // cgo compiles the comment above this line.
  if (path.ends_with(".go") && contains(content, "import \"C\"")) return std::string(content);
  std::string text;
  bool is_open = false;
  for (const std::string_view line : lines_of(content)) {
    const std::string code = without_comments(std::string(line), path, is_open, Directives::kept);
    if (!trim(code).empty()) text.append(code, 0, code.find_last_not_of(" \t") + 1).append("\n");
  }
  return text;
}

void KnownPatches::tell(const Node& node) {
  const bool was_judged = !node.was_cut_short() && !node.ended(Reason::withdrawn) && !node.ended(Reason::conflict);
  if (was_judged && !node.is_side_branch() && !node.action.change.patches.empty())
    m_nodes[key_of(node.action.change)] = node.id;
}

std::optional<NodeId> KnownPatches::twin_of(const Change& change) const {
  const auto twin = m_nodes.find(key_of(change));
  return twin == m_nodes.end() ? std::nullopt : std::optional(twin->second);
}

}  // namespace arbor
