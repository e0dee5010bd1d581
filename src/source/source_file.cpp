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

std::vector<std::pair<std::string, Language>> read_languages() {
  std::vector<std::pair<std::string, Language>> languages;
  const toml::table all = toml::parse(resources().at("src/source/languages.toml"));
  for (const auto& [name, node] : all) {
    const toml::table& entry = *node.as_table();
    const auto text = [&](const char* key) { return entry[key].value_or(std::string()); };
    Language language{text("comment"),
                      text("string"),
                      text("function"),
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
    languages.emplace_back(text("files"), std::move(language));
  }
  return languages;
}

const Language* language_of(const std::string& path, const std::string& text) {
  static const auto languages = read_languages();
  const std::string name = path + "\n" + text.substr(0, std::min<size_t>(text.find('\n'), 200));
  for (const auto& [files, language] : languages) {
    if (finds_in_source(files, name)) return &language;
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

// Just past the brace that closes the one at `open`.
size_t end_of_braces(const std::string& bare, size_t open) {
  int depth = 0;
  for (size_t i = open; i < bare.size(); ++i) {
    depth += bare[i] == '{' ? 1 : bare[i] == '}' ? -1 : 0;
    // The second test ends a function whose braces the preprocessor has unbalanced.
    if (bare[i] == '}' && (depth == 0 || bare.compare(i - 1, 4, "\n}\n\n") == 0)) return i + 1;
  }
  return bare.size();
}

std::vector<SourceFunction> braced_functions(const std::string& bare, const Language& language) {
  static const std::set<std::string> statements{"if", "for", "while", "switch", "catch", "__attribute__", "alignas"};
  const RE2 function(language.function, RE2::Latin1);
  const RE2 test(language.test_head, RE2::Latin1);
  std::vector<SourceFunction> functions;
  size_t start = 0;
  int brackets = 0;
  for (size_t i = 0; i < bare.size(); ++i) {
    const char c = bare[i];
    brackets = std::max(0, brackets + (c == '(' || c == '[' ? 1 : c == ')' || c == ']' ? -1 : 0));
    if (brackets > 0 || (c != '{' && c != '}' && c != ';')) continue;
    start = std::max(bare.find_first_not_of(" \t\r\n", start), i - std::min(i, k_longest_head));
    if (const size_t mark = language.head_start.empty()
                                ? 0
                                : std::string_view(bare).substr(start, i - start).rfind(language.head_start) + 1)
      start += mark;
    SourceFunction found{.head = c == '{' ? bare.substr(start, i - start) : "", .start = start, .body = i + 1};
    found.is_test = !language.test_head.empty() && RE2::PartialMatch(found.head, test);
    if ((RE2::PartialMatch(found.head, function, &found.name) && !statements.contains(found.name)) || found.is_test) {
      found.end = end_of_braces(bare, i);
      i = found.end - 1;
      functions.push_back(std::move(found));
    }
    start = i + 1;
  }
  return functions;
}

std::vector<SourceFunction> indented_functions(const SourceFile& file) {
  const RE2 function(file.language->function, RE2::Latin1);
  std::vector<SourceFunction> functions;
  bool is_inside = false;
  size_t depth = 0;  // of the function that it is inside
  int brackets = 0;
  for (const std::string_view line : lines_of(file.bare)) {
    const auto start = static_cast<size_t>(line.data() - file.bare.data());
    const size_t indent = line.find_first_not_of(" \t\r");
    const bool begins_statement = brackets == 0 && indent != std::string_view::npos;
    for (const char c : line) brackets += contains("([{", {&c, 1}) ? 1 : contains(")]}", {&c, 1}) ? -1 : 0;
    brackets = std::max(brackets, 0);
    is_inside = is_inside && !(begins_statement && indent <= depth);
    if (std::string name; !is_inside && RE2::PartialMatch(std::string(line), function, &name)) {
      functions.push_back({.name = name, .head = std::string(line), .start = start, .body = start});
      is_inside = true;
      depth = indent;
    }
    if (is_inside) functions.back().end = start + line.size();
  }
  return functions;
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
      language(language_of(path, text)),
      code(text),
      bare(text) {
  if (language == nullptr) return;
  const RE2 either(fmt::format("({})|{}", language->comment, language->string), RE2::Latin1);
  std::array<re2::StringPiece, 2> found;
  for (size_t at = 0; either.Match(text, at, text.size(), RE2::UNANCHORED, found.data(), 2); at += found[0].size()) {
    at = static_cast<size_t>(found[0].data() - text.data());
    if (!found[1].empty()) blank(code, at, found[0].size());
    blank(bare, at, found[0].size());
    // What a function returns may be a string.
    if (found[1].empty() && contains("\"'`", {&text[at], 1})) bare[at] = '"';
  }
  functions = language->is_indented ? indented_functions(*this) : braced_functions(bare, *language);
  const RE2 test(language->test_head, RE2::Latin1);
  for (SourceFunction& function : functions) {
    const size_t first = language->is_indented ? start_of_decorators(bare, function.start) : function.start;
    function.code = without_blank_lines(std::string_view(code).substr(first, function.end - first));
    if (language->is_indented) function.is_test = RE2::PartialMatch(function.code, test);
  }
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
