#include "parsers/mutation.h"

#include <algorithm>

namespace arbor::parsers {
namespace {

const Strings& awkward_numbers() {
  static const Strings numbers{"0",     "-0",     "-1",    "0.5",        "1e-320",     "1e308",
                               "1e999", "-1e308", "1e15",  "2147483647", "4294967296", "9223372036854775807",
                               "nan",   "inf",    "1,234", "0x10",       "1e308d",     "99999999999999999999"};
  return numbers;
}

// A JSON or TOML value of each type.
const Strings& other_values() {
  static const Strings values{"null", "true", "[]", "{}", "[[1]]", "[{}]", "\"\"", "\"\\u0000\"", "7", "-1.5"};
  return values;
}

const Strings& awkward_marks() {
  static const Strings marks = [] {
    Strings all{std::string(1, '\0'), "\r\n", "\x1b[1m", "\xEF\xBB\xBF", "\xFF\xFE", "\u00a0", "é", "${", "$(", "../"};
    for (const char mark : std::string_view("\n\r\t \"'`\\[]{}()<>=:;,.#*?!&|@%$-+/\xFF")) all.emplace_back(1, mark);
    return all;
  }();
  return marks;
}

struct Span {
  size_t start, size;
};

// The run of `letters` that starts at or after `from`.
Span run_of(std::string_view letters, const std::string& text, size_t from) {
  const size_t start = std::min(text.find_first_of(letters, from), text.size());
  return {start, std::min(text.find_first_not_of(letters, start), text.size()) - start};
}

Span line_at(const std::string& text, size_t at) {
  const size_t start = at == 0 ? 0 : text.rfind('\n', at - 1) + 1;
  return {start, std::min(text.find('\n', at), text.size()) + 1 - start};
}

// What follows the next `:` or `=`, up to the end of a plain value.
Span value_after(const std::string& text, size_t from) {
  const size_t start = std::min(std::min(text.find_first_of(":=", from), text.size()) + 1, text.size());
  return {start, std::min(text.find_first_of(",}\n", start), text.size()) - start};
}

}  // namespace

std::string mutated(std::string input, const Strings& seeds, std::mt19937_64& random) {
  // Not a standard distribution, whose results differ between libraries.
  const auto below = [&](size_t bound) { return static_cast<size_t>(random() % bound); };
  const auto one_of = [&](const Strings& choices) { return choices[below(choices.size())]; };
  const auto piece_of = [&](const std::string& text, size_t at) {
    return below(2) == 0 ? line_at(text, at) : Span{at, 1 + below(12)};
  };
  const auto put = [&](Span span, const std::string& text) { return input.replace(span.start, span.size, text); };

  const size_t at = below(input.size() + 1);
  const Span piece = piece_of(input, at);
  switch (below(10)) {
    case 0:
      return put({at, 1}, std::string(1, static_cast<char>(random())));
    case 1:
      return put({at, 0}, one_of(awkward_marks()));
    case 2:
      return put(piece, "");
    case 3:
      return input.substr(0, at);
    case 4: {
      std::string repeated;
      for (size_t times = 2 + below(70); times > 0; --times) repeated += input.substr(piece.start, piece.size);
      return put(piece, repeated);
    }
    case 5:
    case 6: {
      const std::string other = one_of(seeds);
      const Span taken = piece_of(other, below(other.size() + 1));
      return put({piece.start, 0}, other.substr(taken.start, taken.size));
    }
    case 7:
      return put(value_after(input, at), one_of(other_values()));
    default:
      return put(run_of("0123456789.", input, at), one_of(awkward_numbers()));
  }
}

}  // namespace arbor::parsers
