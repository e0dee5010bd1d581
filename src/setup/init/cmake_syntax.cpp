#include "setup/init/cmake_syntax.h"

#include <algorithm>

#include "setup/init/patterns.h"

namespace arbor {
namespace {

constexpr size_t k_longest_cmake_value = 100'000;
constexpr int k_deepest_expansion = 50;

// Takes `[[...]]` or `[=[...]=]`, if the text starts with one.
std::optional<std::string> take_brackets(std::string_view& text) {
  const std::string open = text.starts_with('[') ? capture(text.substr(0, 64), R"(^(\[=*\[))") : "";
  if (open.empty()) return std::nullopt;
  const size_t end = std::min(text.find(replace_all(open, "[", "]"), open.size()), text.size());
  std::string inside(text.substr(open.size(), end - open.size()));
  text.remove_prefix(std::min(end + open.size(), text.size()));
  return inside;
}

void skip_blanks_and_comments(std::string_view& text) {
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\n"), text.size()));
    if (!text.starts_with('#')) return;
    text.remove_prefix(1);
    if (!take_brackets(text)) take_line(text);
  }
}

CMakeCall::Argument take_argument(std::string_view& text) {
  if (const auto inside = take_brackets(text)) return {*inside, true};
  CMakeCall::Argument argument{.is_quoted = text.starts_with('"')};
  size_t i = 0;
  for (bool is_open = false; i < text.size() && (is_open || i == 0 || !contains(" \t\n()#", text.substr(i, 1))); ++i) {
    if (text[i] == '"') {
      is_open = !is_open;
      continue;
    }
    if (text[i] == '\\' && i + 1 < text.size()) ++i;
    argument.text += text[i];
  }
  text.remove_prefix(i);
  return argument;
}

Truth negated(Truth truth) {
  return truth == Truth::unknown ? truth : truth == Truth::yes ? Truth::no : Truth::yes;
}

class ConditionReader {
 public:
  ConditionReader(const Strings& words, const CMakeLookup& lookup) : m_words(words), m_lookup(lookup) {}

  Truth any(int depth) {
    Truth truth = all(depth);
    while (takes("OR")) truth = std::max(truth, all(depth));
    return truth;
  }

 private:
  Truth all(int depth) {
    Truth truth = one(depth);
    while (takes("AND")) truth = std::min(truth, one(depth));
    return truth;
  }

  Truth one(int depth) {
    if (depth > k_deepest_expansion) return Truth::unknown;
    if (takes("NOT")) return negated(one(depth + 1));
    if (takes("(")) {
      const Truth inner = any(depth + 1);
      takes(")");
      return inner;
    }
    Strings test;
    while (m_next < m_words.size() && !is_among(m_words[m_next], {"AND", "OR", ")"})) test.push_back(m_words[m_next++]);
    if (test.size() == 3 && test[1] == "STREQUAL") {
      const auto left = m_lookup(test[0]);
      const std::string right = m_lookup(test[2]).value_or(test[2]);
      if (left && !contains(*left + right, k_unknown_value)) return *left == right ? Truth::yes : Truth::no;
    }
    if (test.size() != 1) return Truth::unknown;
    const std::string value = upper(m_lookup(test[0]).value_or(test[0]));
    if (is_among(value, {"ON", "TRUE", "YES", "Y", "1"})) return Truth::yes;
    return is_among(value, {"OFF", "FALSE", "NO", "N", "0", ""}) ? Truth::no : Truth::unknown;
  }

  bool takes(std::string_view word) {
    const bool is_next = m_next < m_words.size() && m_words[m_next] == word;
    m_next += is_next ? 1 : 0;
    return is_next;
  }

  const Strings& m_words;
  const CMakeLookup& m_lookup;
  size_t m_next = 0;
};

std::string expanded(std::string text, const CMakeLookup& lookup) {
  // From the last to the first, so that `${A_${B}}` works and a value is not read again.
  for (size_t start = text.rfind("${"); start != std::string::npos;) {
    const size_t end = text.find('}', start);
    if (end == std::string::npos) return std::string(k_unknown_value);
    const auto value = lookup(text.substr(start + 2, end - start - 2));
    if (text.size() + (value ? value->size() : 0) > k_longest_cmake_value) return std::string(k_unknown_value);
    text.replace(start, end - start + 1, value.value_or(std::string(k_unknown_value)));
    start = start == 0 ? std::string::npos : text.rfind("${", start - 1);
  }
  return text;
}

}  // namespace

std::vector<CMakeCall> parse_cmake(std::string_view text) {
  std::vector<CMakeCall> calls;
  for (skip_blanks_and_comments(text); !text.empty(); skip_blanks_and_comments(text)) {
    CMakeCall call{.name = lower(take_argument(text).text)};
    skip_blanks_and_comments(text);
    if (!text.starts_with('(')) continue;
    text.remove_prefix(1);
    int depth = 1;
    for (skip_blanks_and_comments(text); depth > 0 && !text.empty(); skip_blanks_and_comments(text)) {
      if (text[0] != '(' && text[0] != ')') {
        call.arguments.push_back(take_argument(text));
        continue;
      }
      depth += text[0] == '(' ? 1 : -1;
      if (depth > 0) call.arguments.push_back({std::string(1, text[0])});
      text.remove_prefix(1);
    }
    calls.push_back(std::move(call));
  }
  return calls;
}

Truth evaluate_cmake_condition(const Strings& words, const CMakeLookup& lookup) {
  return ConditionReader(words, lookup).any(0);
}

Strings expand_cmake_arguments(const CMakeCall& call, const CMakeLookup& lookup) {
  Strings words;
  for (const auto& [text, is_quoted] : call.arguments) {
    const std::string value = expanded(text, lookup);
    if (is_quoted) words.push_back(value);
    for (const std::string_view item : split(is_quoted ? std::string_view() : value, ";")) words.emplace_back(item);
  }
  return words;
}

}  // namespace arbor
