// Text, numbers and patterns.

#include <algorithm>
#include <cmath>

#include "base/byte_stream.h"
#include "base/units.h"
#include "build/frozen.h"
#include "config/limit.h"
#include "parsers/targets.h"
#include "setup/init/shell.h"

namespace arbor::parsers {
namespace {

using namespace std::string_literals;

bool text(const std::string& input) {
  const std::string decoded = decode_text(input);
  REQUIRE(is_utf8(decoded));
  if (is_plain_text(input)) REQUIRE(decoded == input);
  REQUIRE(decode_text("\xEF\xBB\xBF" + decoded) == decoded);

  const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\n' && c != '\t') || c == 0x7F; };
  for (const std::string& shown : {printable(input), excerpt(input, 9), clipped(input, 30), last_lines(input, 2)})
    REQUIRE(is_utf8(shown) && std::ranges::none_of(shown, is_control) && printable(shown) == shown);
  REQUIRE(excerpt(input, 9).size() <= 12 && !contains(excerpt(input), "\n"));
  REQUIRE(strip_colours("\x1b[1;31m" + input) == strip_colours(input));
  if (is_plain_text(input)) REQUIRE(lines_of(with_crlf(input)) == lines_of(input));
  return true;
}

bool is_near(double value, double wanted, double share) {
  return std::abs(value - wanted) <= share * std::abs(wanted);
}

bool units(const std::string& input) {
  std::string_view rest = input;
  const auto taken = take_quantity(rest);
  REQUIRE(input.ends_with(rest) && (rest.size() < input.size()) == taken.has_value());

  const auto quantity = parse_quantity(input);
  if (quantity) {
    REQUIRE(std::isfinite(quantity->value));
    const auto again = parse_quantity(fmt::format("{:e} {}", quantity->value, quantity->unit));
    REQUIRE(again && again->unit == quantity->unit && is_near(again->value, quantity->value, 1e-6));
    if (std::isdigit(static_cast<unsigned char>(input[0])) != 0 && input.size() < 100)
      REQUIRE(parse_quantity("-" + input).value().value == -quantity->value);
  }
  const auto seconds = parse_duration(input);
  if (seconds) REQUIRE(std::isfinite(*seconds));
  if (seconds > 1e-9 && seconds < 1e15)
    REQUIRE(is_near(parse_duration(format_duration(*seconds)).value(), *seconds, 0.04));
  const auto bytes = parse_bytes(input);
  if (bytes) REQUIRE(std::isfinite(*bytes));
  if (bytes > 1e6 && bytes < 1e18) REQUIRE(is_near(parse_bytes(format_bytes(*bytes)).value(), *bytes, 0.05));
  return quantity || seconds || bytes;
}

bool limits(const std::string& input) {
  REQUIRE(metric_name(metric_name(input)) == metric_name(input));
  const auto limit = parse_limit(input);
  if (!limit) {
    REQUIRE(!limit.error().empty());
    return false;
  }
  REQUIRE(!limit->metric.empty() && std::isfinite(limit->amount));
  REQUIRE(limit->holds(limit->bound(1), 1) == !limit->strict);
  const std::string sign = limit->equal ? "==" : (limit->upper ? "<"s : ">"s) + (limit->strict ? "" : "=");
  const auto again = parse_limit(fmt::format("m {} {}{}", sign, limit->amount, limit->relative ? " * baseline" : ""));
  REQUIRE(again && again->amount == limit->amount && again->upper == limit->upper &&
          again->relative == limit->relative && again->strict == limit->strict && again->equal == limit->equal);
  return true;
}

bool globs(const std::string& input) {
  const Strings fields = fields_of(input, 2);
  const std::string& pattern = fields[0];
  const std::string& path = fields[1];
  const bool matches = glob_matches(pattern, path);
  REQUIRE(glob_matches("**", path));
  REQUIRE(glob_matches("top/" + pattern, "top/" + path) == matches);
  REQUIRE(!glob_matches("top/" + pattern, "other/" + path));
  if (matches) REQUIRE(glob_matches("**/" + pattern, "a/b/" + path) && glob_matches(pattern + "/**", path + "/c"));
  if (matches && !contains(pattern, "**")) REQUIRE(split(pattern, "/").size() == split(path, "/").size());
  if (path.find_first_of("*?[\\") == std::string::npos) REQUIRE(glob_matches(path, path));
  return matches;
}

bool shell(const std::string& input) {
  const ShellWords quoted = shell_words(shell_quote(input));
  REQUIRE(quoted.size() == 1 && quoted[0].plain == input && !quoted[0].is_operator);
  REQUIRE(shell_words(shell_word(input)).size() == 1 && printable(shell_word(input)) == shell_word(input));
  size_t at = 0;
  for (const ShellWord& word : shell_words(input)) {
    at = input.find(word.raw, at);
    REQUIRE(at != std::string::npos && !word.raw.empty());
    at += word.raw.size();
  }
  for (const std::string& line : shell_lines(input)) REQUIRE(!trim(line).empty() && !contains(line, "\n"));
  return true;
}

std::string unpacked(std::string_view bytes, std::string& fault) {
  ByteStream stream(bytes);
  std::string all;
  while (stream.append_to(all)) {
  }
  fault = stream.fault();
  return all;
}

bool gzip(const std::string& input) {
  std::string fault;
  const std::string packed = gzipped(input);
  REQUIRE(unpacked(packed + packed, fault) == input + input && fault.empty());
  REQUIRE(input.starts_with(unpacked(packed.substr(0, packed.size() - 1 - input.size() % 9), fault)) && !fault.empty());
  const std::string plain = unpacked(input, fault);
  if (!input.starts_with("\x1f\x8b")) REQUIRE(plain == input && fault.empty());
  return fault.empty();
}

bool marks(const std::string& input) {
  const Strings fields = fields_of(input, 2);
  const std::string& before = fields[0];
  REQUIRE(keeps_to_marked_regions(before, before));
  const bool has_marks = !keeps_to_marked_regions(before, "");
  if (has_marks) REQUIRE(!keeps_to_marked_regions(before, "one more line\n" + before));
  const std::string merged = with_regions_of(before, fields[1]);
  if (is_plain_text(input)) REQUIRE(merged == fields[1] || keeps_to_marked_regions(before, merged));
  return has_marks;
}

}  // namespace

ParserTargets text_targets() {
  const std::string start = "# EVOLVE-BLOCK-START\n";
  const std::string end = "# EVOLVE-BLOCK-END\n";
  return {
      {"text",
       text,
       {"one\ntwo \x1b[32mgreen\x1b(B\n\u00e9\u20ac\U0001F600", "\xEF\xBB\xBFmarked", "caf\xE9"},
       {"\xFF\xFE\x00\xDC"s}},
      {"units",
       units,
       {"1,234.5 ms", "1h30m", "1:30:00", "2 GiB", "\u22121.5e-3 items/s", "12_345_678", "0m3.25s", "50%"},
       {"1m30s", "12 345 678", "1.234,5", "1e308d", "1e308 TB"}},
      {"limits",
       limits,
       {"p99 (ms) <= 200 ms", "accuracy >= 0.99 * baseline", "a/b < baseline + 5%", "x \u2265 baseline / 2", "n = 3"},
       {"x <= baseline / 1e-320", "p99 (ms)."}},
      {"globs", globs, {"src/**\fsrc/a/b.c", "**/*_test.[ch]\fa/b_test.c", "a/**.c\fa/b/c.c", "?\\*/*\fx*/y"}},
      {"shell", shell, {R"(A=1 ./run "a b" 'c'\ d $(x $(y)) ${Z:-1} 2>&1 | tee log # why)", "a \\\n b\n# c\n(d; e)\n"}},
      {"gzip", gzip, {"plain", gzipped("one one one"), gzipped("a") + gzipped("") + gzipped("b")}},
      {"marks",
       marks,
       {"a\n" + start + "b\n" + end + "c\n\fnew\n",
        start + start + "b\n" + end + end + "c\n" + start + end + "\f" + start + "x\n" + end + start + "y\n" + end},
       {start + end + "\f" + end}},
  };
}

}  // namespace arbor::parsers
