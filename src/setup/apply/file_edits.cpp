#include "setup/apply/file_edits.h"

#include <fmt/format.h>
#include <re2/re2.h>
#include <toml++/toml.h>

#include <sstream>

#include "base/resources.h"
#include "setup/init/shell.h"

namespace arbor {
namespace {

// `after` matches what the block follows; with none, or no match, it goes at the end.
std::string with_block(std::string text, const std::string& subject, const std::string& block,
                       const std::string& after) {
  const std::string opening = fmt::format("# >>> {} that `arbor apply` wrote", subject);
  RE2::Replace(&text, RE2("(?s)" + RE2::QuoteMeta(opening) + R"(.*?# <<<\r?\n)", RE2::Latin1), "");
  const char* line_end = contains(text, "\r\n") ? "\r\n" : "\n";
  re2::StringPiece found;
  const bool has_place =
      !after.empty() && RE2(after, RE2::Latin1).Match(text, 0, text.size(), RE2::UNANCHORED, &found, 1);
  if (!has_place && !text.empty() && !text.ends_with('\n')) text += line_end;
  const size_t at = has_place ? static_cast<size_t>(found.end() - text.data()) : text.size();
  return text.insert(at, replace_all(opening + "\n" + block + "# <<<\n", "\n", line_end));
}

// One line of a script or a recipe, with those that continue it.
std::string with_flags_in_line(std::string line, const std::string& flags) {
  static const RE2 compiler(
      R"re([@+-]*"?((\S*/)?(cc|c\+\+|gcc|g\+\+|clang|clang\+\+)(-\d+)?|\$[({]?(CC|CXX)(:-\S+)?[)}]?)"?)re");
  static const RE2 assignment(R"(\w+=.*|exec|then|do|else)");
  if (contains(line, flags) || RE2::PartialMatch(line, R"(^[^\t][^=;]*\s[:+?]?=\s)")) return line;
  std::vector<size_t> ends;
  enum { before_program, in_compiler, in_other } place = before_program;
  size_t end = 0;
  for (const ShellWord& word : shell_words(line.substr(0, line.find_last_not_of("\r\n") + 1))) {
    end = line.find(word.raw, end) + word.raw.size();
    const bool is_descriptor = RE2::FullMatch(word.raw, R"(\d)") && line[end] == '>';
    if (word.is_operator || is_descriptor) {
      place = is_descriptor || contains("<>", word.raw.substr(0, 1)) ? in_other : before_program;
    } else if (place == before_program && !RE2::FullMatch(word.raw, assignment)) {
      place = RE2::FullMatch(word.raw, compiler) ? in_compiler : in_other;
      if (place == in_compiler) ends.push_back(end);
    } else if (place == in_compiler) {
      ends.back() = end;
    }
  }
  for (auto at = ends.rbegin(); at != ends.rend(); ++at) line.insert(*at, " " + flags);
  return line;
}

std::optional<toml::table> parsed_toml(const std::string& text) try {
  return toml::parse(text);
} catch (const toml::parse_error&) {
  return std::nullopt;
}

}  // namespace

std::string with_flags_in_lines(const std::string& text, const std::string& flags) {
  static const RE2 whole_line(R"(((?:.*\\\r?\n)*.*\n?))", RE2::Latin1);
  std::string edited;
  re2::StringPiece rest(text);
  for (std::string line; !rest.empty() && RE2::Consume(&rest, whole_line, &line);)
    edited += with_flags_in_line(line, flags);
  return edited;
}

std::vector<FileEdit> ways_to_add_flags(const Strings& paths, const Strings& flags, const std::string& profile_folder) {
  static const toml::table all = toml::parse(resources().at("src/setup/apply/build-files.toml"));
  std::vector<FileEdit> edits;
  for (const toml::node& node : *all["way"].as_array()) {
    const auto value = [&](const char* key, const char* usual = "") -> std::string {
      return node.at_path(key).value_or(usual);
    };
    for (const fs::path path : paths) {
      if (!RE2::FullMatch(path.filename().string(), value("file"))) continue;
      const fs::path profile = value("here") / fs::path(profile_folder).lexically_relative(path.parent_path());
      Strings items;
      for (const std::string& flag : flags)
        items.push_back(replace_all(value("item", "{}"), "{}", replace_all(flag, "{profile}", profile.string())));
      edits.push_back(
          {path, [block = value("block"), after = value("after"), words = join(items, " ")](const std::string& text) {
             return block.empty() ? with_flags_in_lines(text, words)
                                  : with_block(text, "Flags", replace_all(block, "{flags}", words), after);
           }});
    }
  }
  return edits;
}

bool needs_no_quoting(const std::string& value) {
  return RE2::FullMatch(value, R"([\w.,:=/+@%-]+( [\w.,:=/+@%-]+)*)");
}

bool is_makefile(const std::string& path) {
  return RE2::FullMatch(fs::path(path).filename().string(), R"((GNU)?[Mm]akefile|.*\.mk)");
}

FileEdit exporting(const std::string& path, const Environment& variables) {
  std::string block;
  for (const auto& [name, value] : variables) {
    block += is_makefile(path)      ? fmt::format("export {} ?= {}\n", name, value)
             : name == "LD_PRELOAD" ? fmt::format("export {0}=\"{1}${{{0}:+:${0}}}\"\n", name, value)
                                    : fmt::format("export {0}=\"${{{0}:-{1}}}\"\n", name, value);
  }
  return {path, [block](const std::string& text) {
            return with_block(text, "Settings", block, R"(\A(\xEF\xBB\xBF)?(#!.*\n)?)");
          }};
}

std::optional<std::string> with_toml_key(const std::string& text, const std::string& table, const std::string& key,
                                         const std::string& value) {
  const std::string line_end = contains(text, "\r\n") ? "\r\n" : "\n";
  const std::string line = key + " = " + value;
  const std::string head = fmt::format(R"((?m)(^\[{}\].*\n))", RE2::QuoteMeta(table));
  std::string edited = text;
  if (!RE2::Replace(&edited, fmt::format(R"({}((?:[^\[\n].*\n|\n)*?){}\s*=[^\r\n]*)", head, RE2::QuoteMeta(key)),
                    "\\1\\2" + line) &&
      !RE2::Replace(&edited, head, "\\1" + line + line_end))
    edited += fmt::format("{0}[{1}]{2}{3}{2}", text.empty() ? "" : line_end, table, line_end, line);
  const auto now = parsed_toml(edited);
  const auto wanted = parsed_toml(line);
  const auto shown = [](const auto& node) { return (std::ostringstream() << node).str(); };
  return now && wanted && shown(now->at_path(table + "." + key)) == shown((*wanted)[key]) ? std::optional(edited)
                                                                                          : std::nullopt;
}

}  // namespace arbor
