#include "base/nesting.h"

#include <algorithm>
#include <vector>

namespace arbor {
namespace {

// The position of the last byte of the string that `quote` opens at `at`.
size_t end_of_string(std::string_view text, size_t at, std::string_view quote) {
  for (at += quote.size(); at < text.size() && !text.substr(at).starts_with(quote);)
    at += text[at] == '\\' && quote[0] == '"' ? 2 : 1;
  // A long string of TOML may itself end in quotes.
  return (quote.size() > 1 ? std::min(text.find_first_not_of(quote[0], at), text.size()) : at + 1) - 1;
}

}  // namespace

bool is_modest_json(std::string_view text) {
  std::vector<size_t> keys;  // of each level that is open
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') at = end_of_string(text, at, "\"");
    if (c == '[' || c == '{') keys.push_back(0);
    if (keys.empty()) continue;
    if (keys.size() > k_deepest_nesting || (c == ':' && ++keys.back() > k_most_json_keys)) return false;
    if (c == ']' || c == '}') keys.pop_back();
  }
  return true;
}

size_t too_deep_toml_line(std::string_view text) {
  std::vector<size_t> open{0};  // the depth just inside each bracket
  size_t depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '#') at = std::min(text.find('\n', at), text.size()) - 1;
    if (c == '"' || c == '\'') {
      const std::string_view three = text.substr(at, 3);
      at = end_of_string(text, at, std::ranges::count(three, c) == 3 ? three : three.substr(0, 1));
    }
    if (c == '.') ++depth;
    if (c == '[' || c == '{') open.push_back(++depth);
    if ((c == ']' || c == '}') && open.size() > 1) open.pop_back();
    if (c == ',' || c == '\n') depth = open.back();
    if (depth > k_deepest_nesting) return static_cast<size_t>(std::ranges::count(text.substr(0, at), '\n')) + 1;
  }
  return 0;
}

}  // namespace arbor
