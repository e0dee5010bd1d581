#include "propose/agent/plain_text.h"

#include <re2/re2.h>

#include "base/text.h"
#include "llm/json.h"

namespace arbor {
namespace {

using Lines = std::vector<std::string_view>;

bool is(std::string_view line, const RE2& pattern) {
  return RE2::FullMatch(re2::StringPiece(line.data(), line.size()), pattern);
}

// Sets `path` if the line names a file.
void take_path(std::string_view line, std::string& path) {
  static const RE2 names_file(
      R"((?i)(?:.*\b(?:file|path|in)\b:?)?[\s#*`"]*([\w./+-]*[./][\w./+-]*\w|\w*Makefile)[\s*`":]*)");
  if (line.size() < 300) RE2::FullMatch(std::string(line), names_file, &path);
}

ToolCall edit_of(const std::string& path, const std::string& old_text, const std::string& new_text) {
  if (old_text.empty())
    return {.name = "write", .arguments = json_text({{"path", path}, {"content", new_text}, {"is_new", true}})};
  return {.name = "edit", .arguments = json_text({{"path", path}, {"old", old_text}, {"new", new_text}})};
}

std::vector<ToolCall> blocks_in(const Lines& lines) {
  static const RE2 opening(R"(\s*<{4,9} ?SEARCH>?\s*)");
  static const RE2 middle(R"(\s*={4,9}\s*)");
  static const RE2 closing(R"(\s*>{4,9} ?REPLACE\s*)");
  std::vector<ToolCall> calls;
  std::string path;
  std::string old_text;
  std::string new_text;
  std::string* filling = nullptr;
  for (const std::string_view line : lines) {
    if (filling == nullptr && is(line, opening)) {
      old_text.clear();
      new_text.clear();
      filling = &old_text;
    } else if (filling == &old_text && is(line, middle)) {
      filling = &new_text;
    } else if (filling == &new_text && is(line, closing)) {
      calls.push_back(edit_of(path, old_text, new_text));
      filling = nullptr;
    } else if (filling != nullptr) {
      filling->append(line).append("\n");
    } else {
      take_path(line, path);
    }
  }
  return filling == nullptr ? calls : std::vector<ToolCall>();
}

// Each hunk is an edit, so its line numbers, which models get wrong, do not matter.
std::vector<ToolCall> hunks_in(const Lines& lines) {
  std::vector<ToolCall> calls;
  std::string path;
  const auto is_header = [&](size_t i) {
    return lines[i].starts_with("--- ") && i + 1 < lines.size() && lines[i + 1].starts_with("+++ ");
  };
  for (size_t i = 0; i < lines.size(); ++i) {
    if (is_header(i)) RE2::FullMatch(std::string(lines[i + 1]), R"(\+\+\+ (?:b/)?([^\t]*?)\s*(?:\t.*)?)", &path);
    if (!lines[i].starts_with("@@")) continue;
    std::string old_text;
    std::string new_text;
    std::string gap;  // empty lines, which are context only if more of the hunk follows
    for (; i + 1 < lines.size() && !is_header(i + 1) &&
           (lines[i + 1].empty() || contains(" +-\\", lines[i + 1].substr(0, 1)));
         ++i) {
      const std::string_view line = lines[i + 1];
      if (line.empty()) gap += '\n';
      if (line.empty() || line[0] == '\\') continue;
      old_text += gap;
      new_text += std::exchange(gap, "");
      if (line[0] != '+') old_text.append(line.substr(1)).append("\n");
      if (line[0] != '-') new_text.append(line.substr(1)).append("\n");
    }
    if (old_text != new_text) calls.push_back(edit_of(path, old_text, new_text));
  }
  return calls;
}

std::vector<ToolCall> requests_in(const Lines& lines) {
  std::vector<ToolCall> calls;
  for (const std::string_view view : lines) {
    const std::string line(trim(view.substr(0, 1000)));
    std::string subject;
    std::string first;
    std::string last;
    static const RE2 reads(R"(READ:? +(.+?)(?:[: ](\d+)-(\d+))?)");
    static const RE2 searches("GREP:? +(.+)");
    if (RE2::FullMatch(line, reads, &subject, &first, &last))
      calls.push_back(
          {.name = "read", .arguments = json_text({{"path", subject}, {"first_line", first}, {"last_line", last}})});
    if (RE2::FullMatch(line, searches, &subject))
      calls.push_back({.name = "search", .arguments = json_text({{"pattern", subject}})});
  }
  return calls;
}

std::vector<ToolCall> object_in(std::string_view text, const std::string& usual_tool) {
  const size_t fence = text.find("```json");
  if (fence != std::string_view::npos) text = text.substr(fence, text.find("\n```", fence) - fence);
  const size_t start = text.find('{');
  const size_t end = text.rfind('}');
  const Json object =
      start < end && end != std::string_view::npos ? parse_json(text.substr(start, end - start + 1)) : Json();
  if (!object.is_object()) return {};
  if (field(object, "name").is_string() && field(object, "arguments").is_object())
    return {{.name = object["name"], .arguments = json_text(object["arguments"])}};
  return usual_tool.empty() ? std::vector<ToolCall>()
                            : std::vector<ToolCall>{{.name = usual_tool, .arguments = json_text(object)}};
}

}  // namespace

std::vector<ToolCall> rewrite_in_text(std::string_view text) {
  std::string longest;
  std::string its_path;
  std::string path;
  std::string prose;
  std::optional<std::string> fenced;
  for (const std::string_view line : lines_of(text)) {
    if (!fenced && trim(line).starts_with("```")) {
      fenced.emplace();
    } else if (fenced && line.starts_with("```") && trim(line) == "```") {
      if (fenced->size() >= longest.size()) std::tie(longest, its_path) = std::pair(*fenced, path);
      fenced.reset();
    } else if (fenced) {
      fenced->append(line).append("\n");
    } else {
      take_path(line, path);
      if (trim(line) != path) prose.append(line).append("\n");
    }
  }
  if (fenced || trim(longest).empty() || contains(longest, "<<<<<<<")) return {};
  return {{.name = "write", .arguments = json_text({{"path", its_path}, {"content", longest}, {"is_rewrite", true}})},
          {.name = "submit", .arguments = json_text({{"summary", excerpt(prose, 600)}})}};
}

std::vector<ToolCall> calls_in_text(std::string_view text, const std::string& usual_tool) {
  const Lines lines = lines_of(text);
  std::vector<ToolCall> calls = blocks_in(lines);
  if (calls.empty()) calls = hunks_in(lines);
  if (!calls.empty()) {
    // What is said before the edits is their summary.
    const size_t code = std::min({text.find("<<<<"), text.find("```"), text.find("--- ")});
    calls.push_back({.name = "submit", .arguments = json_text({{"summary", excerpt(text.substr(0, code), 600)}})});
  }
  if (calls.empty()) calls = requests_in(lines);
  return calls.empty() ? object_in(text, usual_tool) : calls;
}

}  // namespace arbor
