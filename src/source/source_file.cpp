#include "source/source_file.h"

#include <fmt/core.h>
#include <re2/re2.h>
#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/resources.h"

namespace arbor {
namespace {

constexpr size_t k_longest_head = 2000;

std::vector<Language> read_languages() {
  std::vector<Language> languages;
  const toml::table all = toml::parse(resources().at("src/source/languages.toml"));
  for (const auto& [name, node] : all) {
    const toml::table& entry = *node.as_table();
    const auto text = [&](const char* key) { return entry[key].value_or(std::string()); };
    Language language{text("files"),
                      text("similar_files"),
                      text("comment"),
                      text("string"),
                      text("function"),
                      text("no_function"),
                      text("head_start"),
                      text("unplantable"),
                      text("test_head"),
                      text("test_text"),
                      text("preamble"),
                      text("opening"),
                      text("closing"),
                      text("when"),
                      text("on_load"),
                      text("crash"),
                      text("slow"),
                      text("skip"),
                      text("skip_file"),
                      text("at_return"),
                      text("return_after"),
                      entry["indented"].value_or(false),
                      entry["loads_last"].value_or(false)};
    for (const toml::node& rule : *entry["wrong"].as_array()) {
      const auto part = [&](const char* key) { return (*rule.as_table())[key].value_or(std::string()); };
      language.wrong.push_back(
          {part("head"), part("unless"), part("body"), part("do"), (*rule.as_table())["skips"].value_or(false)});
    }
    languages.push_back(std::move(language));
  }
  return languages;
}

const Language* language_of(const std::string& path, const std::string& text, std::string Language::*files) {
  static const auto languages = read_languages();
  const std::string name = path + "\n" + text.substr(0, std::min<size_t>(text.find('\n'), 200));
  for (const Language& language : languages) {
    if (finds_in_source(language.*files, name)) return &language;
  }
  return nullptr;
}

void blank(std::string& text, size_t start, size_t size) {
  const auto first = text.begin() + static_cast<ptrdiff_t>(start);
  std::replace_if(
      first, first + static_cast<ptrdiff_t>(size), [](char c) { return c != '\n'; }, ' ');
}

std::string without_blank_lines(std::string_view code) {
  std::string kept;
  for (const std::string_view line : lines_of(code)) {
    if (!trim(line).empty()) kept.append(line.substr(0, line.find_last_not_of(" \t\r") + 1)).append("\n");
  }
  return kept;
}

// Blanks the comments in both copies of a text, and the strings in `bare`.
void blank_comments_and_strings(const std::string& text, const Language& language, std::string& code,
                                std::string& bare) {
  const RE2 either(fmt::format("({})|{}", language.comment, language.string), RE2::Latin1);
  std::array<re2::StringPiece, 3> found;
  auto& [whole, comment, context] = found;
  const int groups = 1 + either.NumberOfCapturingGroups();
  for (size_t at = 0; either.Match(text, at, text.size(), RE2::UNANCHORED, found.data(), groups); at += whole.size()) {
    whole.remove_prefix(context.size());
    at = static_cast<size_t>(whole.data() - text.data());
    if (!comment.empty()) blank(code, at, whole.size());
    blank(bare, at, whole.size());
    // What a function returns may be a string.
    if (comment.empty() && contains("\"'`/", {&text[at], 1})) bare[at] = '"';
  }
}

// Tells the head of a function or a test from that of any other block.
class HeadMatcher {
 public:
  explicit HeadMatcher(const Language& language)
      : m_language(language),
        m_function(language.function, RE2::Latin1),
        m_no_function(language.no_function, RE2::Latin1),
        m_test(language.test_head, RE2::Latin1) {}

  [[nodiscard]] std::optional<SourceFunction> match(const std::string& bare, size_t start, size_t brace) const {
    static const std::set<std::string> statements{"if",    "constexpr",    "for",           "while",  "switch",
                                                  "catch", "synchronized", "__attribute__", "alignas"};
    start = std::max(start, brace - std::min(brace, k_longest_head));
    start = bare.find_first_not_of(" \t\r\n", start);
    if (!m_language.head_start.empty())
      start += std::string_view(bare).substr(start, brace - start).rfind(m_language.head_start) + 1;
    SourceFunction found{.head = bare.substr(start, brace - start),
                         .start = start,
                         .name_start = start,
                         .body = brace + 1,
                         .end = bare.size()};
    found.is_test = !m_language.test_head.empty() && RE2::PartialMatch(found.head, m_test);
    if (re2::StringPiece name; RE2::PartialMatch(found.head, m_function, &name) &&
                               !statements.contains(std::string(name)) &&
                               (m_language.no_function.empty() || !RE2::PartialMatch(found.head, m_no_function))) {
      found.name = std::string(name);
      found.name_start += static_cast<size_t>(name.data() - found.head.data());
    }
    return found.is_test || !found.name.empty() ? std::optional(found) : std::nullopt;
  }

  // As old C has it, with the parameters' types between the brackets and the body.
  [[nodiscard]] std::optional<SourceFunction> match_old_style(const std::string& bare, size_t brace) const {
    static const RE2 shape(R"((?s)(?:.*[;}])?([^;{}]*\([\w\s,]+\))\s*\w[^{}]*;\s*)", RE2::Latin1);
    const size_t start = brace - std::min(brace, k_longest_head);
    re2::StringPiece head;
    if (!RE2::FullMatch({&bare[start], brace - start}, shape, &head)) return std::nullopt;
    const auto offset = static_cast<size_t>(head.data() - bare.data());
    auto found = match(bare, offset, offset + head.size());
    if (found) found->body = brace + 1;
    return found;
  }

 private:
  const Language& m_language;
  RE2 m_function, m_no_function, m_test;
};

std::vector<SourceFunction> braced_functions(const std::string& bare, const Language& language, bool with_nested) {
  struct Block {
    std::optional<size_t> function;  // whose body it is
    size_t statement = 0;            // where its latest one starts
    int brackets = 0;                // that are open in that statement
  };
  const HeadMatcher heads(language);
  std::vector<SourceFunction> functions;
  std::vector<Block> blocks(1);
  size_t outermost = 0;  // the block of the outermost open function, if any
  for (size_t i = 0; i < bare.size(); ++i) {
    const char c = bare[i];
    Block& block = blocks.back();
    block.brackets = std::max(0, block.brackets + (c == '(' || c == '[' ? 1 : c == ')' || c == ']' ? -1 : 0));
    if (c == '{') {
      // Inside brackets it is a callback or a default argument, which has no name but may hold functions.
      const bool may_be_body = block.brackets == 0 && (outermost == 0 || with_nested);
      auto found = may_be_body ? heads.match(bare, block.statement, i) : std::nullopt;
      if (blocks.size() == 1 && bare.find_first_not_of(" \t\r\n", block.statement) == i)
        found = heads.match_old_style(bare, i);
      if (found && outermost == 0) outermost = blocks.size();
      blocks.push_back({found ? std::optional(functions.size()) : std::nullopt, i + 1});
      if (found) functions.push_back(std::move(*found));
    } else if (c == '}' && blocks.size() > 1) {
      // A brace alone in the first column, before an empty line, ends a function that #if has left unbalanced.
      const bool ends_function =
          outermost > 0 && (bare.compare(i - 1, 4, "\n}\n\n") == 0 || bare.compare(i - 1, 6, "\n}\r\n\r\n") == 0);
      for (const size_t left = ends_function ? outermost : blocks.size() - 1; blocks.size() > left; blocks.pop_back()) {
        if (const auto function = blocks.back().function) functions[*function].end = i + 1;
      }
      if (blocks.size() <= outermost) outermost = 0;
    }
    if ((c == ';' || c == '}') && blocks.back().brackets == 0) blocks.back().statement = i + 1;
  }
  return functions;
}

std::vector<SourceFunction> indented_functions(const std::string& bare, const Language& language, bool with_nested) {
  const RE2 function(language.function, RE2::Latin1);
  std::vector<SourceFunction> functions;
  std::vector<std::pair<size_t, size_t>> open;  // a function's index and its indentation
  int brackets = 0;
  for (const std::string_view line : lines_of(bare)) {
    const auto start = static_cast<size_t>(line.data() - bare.data());
    const size_t indent = line.find_first_not_of(" \t\r");
    while (brackets == 0 && !open.empty() && indent <= open.back().second) open.pop_back();
    for (const char c : line) brackets += contains("([{", {&c, 1}) ? 1 : contains(")]}", {&c, 1}) ? -1 : 0;
    brackets = std::max(brackets, 0);
    if (re2::StringPiece name;
        (open.empty() || with_nested) && RE2::PartialMatch({line.data(), line.size()}, function, &name)) {
      open.emplace_back(functions.size(), indent);
      functions.push_back({.name = std::string(name),
                           .head = std::string(line),
                           .start = start,
                           .name_start = static_cast<size_t>(name.data() - bare.data()),
                           .body = start});
    }
    for (const auto& [index, depth] : open) functions[index].end = start + line.size();
  }
  return functions;
}

std::vector<SourceFunction> functions_of(const std::string& bare, const Language& language, bool with_nested) {
  return (language.is_indented ? indented_functions : braced_functions)(bare, language, with_nested);
}

// An indented function's decorators are a part of it.
size_t start_of_decorators(const std::string& bare, size_t start) {
  while (start > 1) {
    const size_t above = bare.rfind('\n', start - 2) + 1;
    if (!trim(std::string_view(bare).substr(above, start - above)).starts_with('@')) break;
    start = above;
  }
  return start;
}

}  // namespace

bool finds_in_source(const std::string& pattern, std::string_view text) {
  return !pattern.empty() && RE2::PartialMatch({text.data(), text.size()}, RE2(pattern, RE2::Latin1));
}

Strings matches_in_source(const std::string& pattern, std::string_view text) {
  Strings matches;
  const RE2 whole("(" + pattern + ")", RE2::Latin1);
  re2::StringPiece rest(text.data(), text.size());
  for (std::string match; !pattern.empty() && RE2::FindAndConsume(&rest, whole, &match);) matches.push_back(match);
  return matches;
}

SourceFile::SourceFile(std::string file_path, std::string file_text)
    : path(std::move(file_path)),
      text(std::move(file_text)),
      language(language_of(path, text, &Language::files)),
      code(text),
      bare(text) {
  if (language == nullptr) return;
  blank_comments_and_strings(text, *language, code, bare);
  functions = functions_of(bare, *language, false);
  const RE2 test(language->test_head, RE2::Latin1);
  for (SourceFunction& function : functions) {
    const size_t first = language->is_indented ? start_of_decorators(bare, function.start) : function.start;
    function.code = without_blank_lines(std::string_view(code).substr(first, function.end - first));
    if (language->is_indented) function.is_test = RE2::PartialMatch(function.code, test);
  }
}

std::vector<SourceFunction> all_functions(const std::string& path, const std::string& text) {
  const Language* language = language_of(path, text, &Language::files);
  if (language == nullptr) language = language_of(path, text, &Language::similar_files);
  if (language == nullptr) return {};
  std::string code = text;
  std::string bare = text;
  blank_comments_and_strings(text, *language, code, bare);
  return functions_of(bare, *language, true);
}

Strings SourceFile::tests() const {
  Strings found = language == nullptr ? Strings() : matches_in_source(language->test_text, text);
  for (const SourceFunction& function : functions) {
    if (function.is_test) found.push_back(function.code);
  }
  return found;
}

std::vector<SourceFunction> SourceFile::functions_changed_since(const SourceFile& earlier) const {
  std::set<std::string_view> known;
  for (const SourceFunction& function : earlier.functions) known.insert(function.code);
  std::vector<SourceFunction> changed;
  std::ranges::copy_if(functions, std::back_inserter(changed), [&](const SourceFunction& function) {
    return !function.is_test && !known.contains(function.code);
  });
  return changed;
}

std::vector<size_t> SourceFile::paths_added_since(const SourceFile& earlier, const SourceFunction& function) const {
  static const RE2 statement(R"(\b(return)[ \t]+[^\s;]|^[\s}]*(?:if|elif|else)\b.*[:{]()\s*$)", RE2::Latin1);
  std::set<std::string_view> known;
  for (const std::string_view line : lines_of(earlier.code)) known.insert(trim(line));
  std::vector<size_t> offsets;
  for (const std::string_view line :
       lines_of(std::string_view(bare).substr(function.body, function.end - function.body))) {
    const auto start = static_cast<size_t>(line.data() - bare.data());
    re2::StringPiece word;
    re2::StringPiece branch;
    if (RE2::PartialMatch({line.data(), line.size()}, statement, &word, &branch) &&
        !known.contains(trim(std::string_view(code).substr(start, line.size()))))
      offsets.push_back(static_cast<size_t>((word.empty() ? branch : word).data() - bare.data()));
  }
  return offsets;
}

bool SourceFile::differs_in_code_from(const SourceFile& other) const {
  return without_blank_lines(code) != without_blank_lines(other.code);
}

}  // namespace arbor
