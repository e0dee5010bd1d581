#include "setup/import/import_python.h"

#include <re2/re2.h>

#include <span>
#include <utility>

namespace arbor {
namespace {

constexpr size_t k_most_tokens = 5000;  // of one expression
constexpr size_t k_longest_value = 1'000'000;
constexpr size_t k_most_work = 20'000'000;  // tokens looked at and bytes made, for all values together

enum class Kind { name, literal, format_string, symbol };

struct Token {
  Kind kind;
  std::string text;

  [[nodiscard]] bool is(std::string_view symbol) const { return kind == Kind::symbol && text == symbol; }
  [[nodiscard]] int nesting() const {
    return is("(") || is("[") || is("{") ? 1 : is(")") || is("]") || is("}") ? -1 : 0;
  }
};

using Tokens = std::span<const Token>;
using PythonNames = std::map<std::string, PythonValue>;

// Removes the rest of a string literal from `source`. An escape that is not known here stays as it was written.
std::string take_string(re2::StringPiece& source, const std::string& quote, bool is_raw) {
  static const std::map<char, std::string> escapes{{'n', "\n"},  {'t', "\t"}, {'\n', ""},
                                                   {'\\', "\\"}, {'"', "\""}, {'\'', "'"}};
  std::string text;
  while (!source.empty() && !source.starts_with(quote)) {
    const size_t length = source[0] == '\\' && source.size() > 1 ? 2 : 1;
    const bool is_escape = length == 2 && !is_raw && escapes.contains(source[1]);
    text += is_escape ? escapes.at(source[1]) : std::string(source.data(), length);
    source.remove_prefix(length);
  }
  source.remove_prefix(std::min(quote.size(), source.size()));
  return text;
}

std::vector<Token> tokens_of(std::string_view text) {
  static const RE2 blank(R"([ \t]+|#[^\n]*|\\\n)");
  static const RE2 opening(R"((?i)([rbuf]{0,2})("""|'''|"|'))");
  static const RE2 number(R"((-?\.?\d[\w.]*(?:[-+]\d+)?))");
  static const RE2 name(R"((\w+))");
  static const RE2 symbol(R"(([-+=!<>:]=|\C))");
  std::vector<Token> tokens;
  re2::StringPiece source(text.data(), text.size());
  for (std::string word, prefix; !source.empty();) {
    if (RE2::Consume(&source, blank)) continue;
    if (RE2::Consume(&source, opening, &prefix, &word)) {
      const std::string content = take_string(source, word, contains(lower(prefix), "r"));
      tokens.push_back(
          {contains(lower(prefix), "f") && contains(content, "{") ? Kind::format_string : Kind::literal, content});
    } else if (RE2::Consume(&source, number, &word)) {
      tokens.push_back({Kind::literal, replace_all(word, "_", "")});
    } else if (RE2::Consume(&source, name, &word)) {
      tokens.push_back({word == "True" || word == "False" ? Kind::literal : Kind::name, word});
    } else if (RE2::Consume(&source, symbol, &word)) {
      tokens.push_back({Kind::symbol, word});
    }
  }
  return tokens;
}

// The expression at the start of `tokens`.
Tokens expression_at(Tokens tokens) {
  size_t end = 0;
  for (int depth = 0; end < std::min(tokens.size(), k_most_tokens); ++end) {
    depth += tokens[end].nesting();
    if (depth < 0 || (depth == 0 && (tokens[end].is(",") || tokens[end].is("\n") || tokens[end].is(";")))) break;
  }
  return tokens.first(end);
}

// The position of the bracket that closes the one at `open`.
size_t closing_of(Tokens tokens, size_t open) {
  size_t at = open;
  for (int depth = 1; depth > 0 && at + 1 < tokens.size();) depth += tokens[++at].nesting();
  return at;
}

PythonValue evaluate(Tokens tokens, const PythonNames& known) {
  // These add nothing of their own to what they are given.
  static const Strings transparent{"str", "dict", "Path", "textwrap", "dedent", "strip", "lstrip", "rstrip", "None"};
  PythonValue value;
  bool is_item_open = false;
  size_t size = 0;
  const auto append = [&](const std::string& text) {
    if ((size += text.size() + 1) > k_longest_value) return;
    (std::exchange(is_item_open, true) ? value.items.back() : value.items.emplace_back()) += text;
  };
  for (size_t at = 0; at < tokens.size() && size <= k_longest_value; ++at) {
    const Token& token = tokens[at];
    const auto is_before = [&](std::string_view symbol) { return at + 1 < tokens.size() && tokens[at + 1].is(symbol); };
    if (token.kind == Kind::symbol) {
      if (token.is(",") || token.is(":") || token.is("=")) is_item_open = false;
      if (token.is("/") && is_item_open) append("/");
      if (token.is("*") || token.is("%")) value.is_whole = false;
    } else if (token.kind != Kind::name || is_before("=")) {
      append(token.text);
      value.is_whole = value.is_whole && token.kind != Kind::format_string;
    } else if (is_among(token.text, transparent)) {
      continue;
    } else if (is_before("(") || is_before("[") || !known.contains(token.text)) {
      if (is_before("(") || is_before("[")) at = closing_of(tokens, at + 1);
      value.is_whole = false;
    } else {
      const PythonValue& named = known.at(token.text);
      for (const std::string& item : named.items) {
        if (&item != &named.items.front()) is_item_open = false;
        append(item);
      }
      value.is_whole = value.is_whole && named.is_whole;
    }
  }
  value.is_whole = value.is_whole && size <= k_longest_value;
  return value;
}

// The name that the symbol at `at` gives a value to: `name =`, `name: str =`, `table["name"] =` or `"name":`.
const Token* target_of(Tokens tokens, size_t at) {
  const Token& before = tokens[at - 1];
  if (tokens[at].is(":")) return before.kind == Kind::literal ? &before : nullptr;
  if (!tokens[at].is("=")) return nullptr;
  if (before.is("]")) return at >= 2 && tokens[at - 2].kind == Kind::literal ? &tokens[at - 2] : nullptr;
  if (at >= 3 && tokens[at - 2].is(":") && tokens[at - 3].kind == Kind::name) return &tokens[at - 3];
  return before.kind == Kind::name ? &before : nullptr;
}

}  // namespace

std::map<std::string, PythonValue> python_values(std::string_view source) {
  const std::vector<Token> tokens = tokens_of(replace_all(std::string(source), "\r\n", "\n"));
  PythonNames values;
  size_t work = 0;
  for (size_t at = 1; at < tokens.size(); ++at) {
    const Token* target = target_of(tokens, at);
    if (target == nullptr) continue;
    PythonValue value{.is_whole = false};
    if (work < k_most_work) {
      const Tokens expression = expression_at(Tokens(tokens).subspan(at + 1));
      value = evaluate(expression, values);
      work += expression.size();
      for (const std::string& item : value.items) work += sizeof(std::string) + item.size();
    }
    values.insert_or_assign(target->text, std::move(value));
  }
  return values;
}

}  // namespace arbor
