#include "base/units.h"

#include <fmt/core.h>

#include <cmath>
#include <map>

#include "base/text.h"

namespace arbor {
namespace {

enum class Dimension { time, size, count };

struct Unit {
  Dimension dimension;
  double scale;
};

std::optional<Unit> find_unit(std::string_view name) {
  static const auto units = [] {
    std::map<std::string, Unit> table;
    const auto add = [&](Dimension dimension, double scale, std::string_view names) {
      for (const auto spelling : split(names, " ")) table.emplace(spelling, Unit{dimension, scale});
    };
    add(Dimension::time, 1e-12, "ps");
    add(Dimension::time, 1e-9, "ns nsec nanosecond nanoseconds");
    add(Dimension::time, 1e-6, "us µs μs usec usecs microsecond microseconds");
    add(Dimension::time, 1e-3, "ms msec msecs millis millisecond milliseconds");
    add(Dimension::time, 1, "s sec secs second seconds");
    add(Dimension::time, 60, "m min mins minute minutes");
    add(Dimension::time, 3600, "h hr hrs hour hours");
    add(Dimension::time, 86400, "d day days");
    add(Dimension::size, 1, "b byte bytes");
    double decimal = 1;
    double binary = 1;
    for (const char prefix : std::string_view("kmgt")) {
      add(Dimension::size, decimal *= 1000, fmt::format("{}b", prefix));
      add(Dimension::size, binary *= 1024, fmt::format("{}ib", prefix));
    }
    return table;
  }();
  static const std::map<std::string_view, double> multiples{{"", 1},    {"k", 1e3}, {"K", 1e3},
                                                            {"M", 1e6}, {"G", 1e9}, {"T", 1e12}};
  if (const auto multiple = multiples.find(name); multiple != multiples.end()) {
    return Unit{Dimension::count, multiple->second};
  }
  const auto unit = units.find(lower(name));
  return unit == units.end() ? std::nullopt : std::optional(unit->second);
}

// How many of `to` make one of `from`. Any word may have a prefix: "Melem" and "Kelem", "GFLOPS" and "TFLOPS".
std::optional<double> ratio_of(std::string_view from, std::string_view to) {
  if (from == to) return 1;
  const auto known_from = find_unit(from);
  const auto known_to = find_unit(to);
  if (known_from && known_to && known_from->dimension == known_to->dimension)
    return known_from->scale / known_to->scale;
  for (const size_t cut_from : {0, 1}) {
    for (const size_t cut_to : {0, 1}) {
      if (from.size() < cut_from + 2 || to.size() < cut_to || from.substr(cut_from) != to.substr(cut_to)) continue;
      const auto above = find_unit(from.substr(0, cut_from));
      const auto below = find_unit(to.substr(0, cut_to));
      if (above && below && above->dimension == Dimension::count && below->dimension == Dimension::count)
        return above->scale / below->scale;
    }
  }
  return std::nullopt;
}

// "MB/s" as "MB" and "s". What one operation takes is a plain amount.
std::pair<std::string_view, std::string_view> as_fraction(std::string_view unit) {
  const size_t slash = unit.find('/');
  if (slash == std::string_view::npos) return {unit, ""};
  const std::string_view per = unit.substr(slash + 1);
  return {unit.substr(0, slash), per == "op" || per == "iter" ? "" : per};
}

bool digit_at(std::string_view text, size_t at) {
  return at < text.size() && text[at] >= '0' && text[at] <= '9';
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

// Whether `text` starts with `separator` and just three digits.
bool starts_with_thousands(std::string_view text, std::string_view separator) {
  const size_t at = separator.size();
  return text.starts_with(separator) && digit_at(text, at) && digit_at(text, at + 1) && digit_at(text, at + 2) &&
         !digit_at(text, at + 3);
}

// Takes a number such as "1,234.5", and returns it without its separators. The decimal mark is always a point.
// Nothing if the digits go on in another way, as in "1,5", "1.234,5", "1 234" or "1:30".
std::optional<std::string> take_decimal(std::string_view& text) {
  std::string number(take_digits(text));
  if (!number.empty() && number.size() <= 3 && number[0] != '0') {
    for (const std::string_view separator : {",", "_", "'", "\u2019", "\u00a0", "\u202f", "\u2009"}) {
      while (starts_with_thousands(text, separator)) {
        text.remove_prefix(separator.size());
        number += take_digits(text);
      }
    }
    if (starts_with_thousands(text, " ")) return std::nullopt;  // it may as well be two numbers
  }
  if (text.starts_with('.') && digit_at(text, 1)) {
    text.remove_prefix(1);
    number.append(".").append(take_digits(text));
  }
  const bool goes_on =
      (digit_at(text, 1) && contains(".,:", text.substr(0, 1))) || (number == "0" && text.starts_with('x'));
  return goes_on && !number.empty() ? std::nullopt : std::optional(number);
}

std::string take_exponent(std::string_view& text) {
  const size_t mark = text.starts_with('.') ? 1 : 0;  // "1.e3"
  if (text.size() < mark + 2 || (text[mark] != 'e' && text[mark] != 'E')) return "";
  size_t end = mark + (text[mark + 1] == '+' || text[mark + 1] == '-' ? 2 : 1);
  if (!digit_at(text, end)) return "";
  while (digit_at(text, end)) ++end;
  std::string exponent(text.substr(mark, end - mark));
  text.remove_prefix(end);
  return exponent;
}

size_t word_length(std::string_view text) {
  size_t length = 0;
  while (length < text.size()) {
    const auto c = static_cast<unsigned char>(text[length]);
    if (std::isalpha(c) == 0 && c < 0x80 && c != '%' && (c != '/' || length == 0)) break;
    ++length;
  }
  return length;
}

std::string take_unit(std::string_view& text) {
  std::string_view rest = text;
  while (rest.starts_with(' ') || rest.starts_with("\u00a0")) rest.remove_prefix(rest[0] == ' ' ? 1 : 2);
  const size_t length = word_length(rest);
  const std::string_view word = rest.substr(0, std::min(rest.find_first_of(" ,;"), rest.size()));
  const bool is_next_name = rest.size() < text.size() && word.find_first_of(":=") != std::string_view::npos;
  if (length == 0 || is_next_name) return "";
  text = rest.substr(length);
  return std::string(rest.substr(0, length));
}

}  // namespace

tl::expected<Quantity, std::string> take_quantity(std::string_view& text) {
  std::string_view rest = text;
  const bool negative = rest.starts_with('-') || rest.starts_with("\u2212");
  if (negative || rest.starts_with('+')) rest.remove_prefix(rest.starts_with("\u2212") ? 3 : 1);
  double value = 0;
  if (const std::string word = lower(rest.substr(0, word_length(rest.substr(0, 10))));
      word == "nan" || word == "inf" || word == "infinity") {
    value = word == "nan" ? NAN : INFINITY;
    rest.remove_prefix(word.size());
  } else {
    const auto plain = take_decimal(rest);
    if (plain == "") return tl::unexpected(std::string());
    if (!plain) {
      const size_t end = text.find_first_not_of("0123456789.,:x", text.size() - rest.size() + 1);
      return tl::unexpected(fmt::format("\"{}\" is ambiguous; print a plain decimal number, as in 1234.5",
                                        excerpt(text.substr(0, end), 40)));
    }
    value = std::strtod((*plain + take_exponent(rest)).c_str(), nullptr);
  }
  Quantity quantity{negative ? -value : value, take_unit(rest)};
  // Go and `time` print "1m30.5s".
  if (const auto unit = find_unit(quantity.unit); unit && unit->dimension == Dimension::time && unit->scale > 1) {
    std::string_view tail = rest.starts_with(' ') ? rest.substr(1) : rest;
    const auto smaller = digit_at(tail, 0) && tail.size() < 200 ? take_quantity(tail) : Quantity{};
    if (const auto seconds = smaller ? convert(*smaller, "s") : std::nullopt) {
      quantity = {quantity.value * unit->scale + (negative ? -*seconds : *seconds), "s"};
      rest = tail;
    }
  }
  text = rest;
  return quantity;
}

std::optional<Quantity> parse_quantity(std::string_view text) {
  text = trim(text);
  const auto quantity = take_quantity(text);
  if (!quantity || !text.empty() || !std::isfinite(quantity->value)) return std::nullopt;
  return *quantity;
}

std::optional<double> convert(const Quantity& quantity, std::string_view unit) {
  if (quantity.unit == unit) return quantity.value;
  const auto [own, own_per] = as_fraction(quantity.unit);
  const auto [other, other_per] = as_fraction(unit);
  const auto above = ratio_of(own, other);
  const auto below = ratio_of(own_per, other_per);
  if (!above || !below) return std::nullopt;
  const double value = quantity.value * *above / *below;
  return std::isfinite(value) || !std::isfinite(quantity.value) ? std::optional(value) : std::nullopt;
}

std::optional<double> parse_duration(std::string_view text) {
  if (const auto fields = split(text, ":"); fields.size() == 3) {
    return parse_duration(fmt::format("{}h{}m{}s", trim(fields[0]), fields[1], trim(fields[2])));
  }
  const auto quantity = parse_quantity(lower(text));
  if (!quantity) return std::nullopt;
  return quantity->unit.empty() ? quantity->value : convert(*quantity, "s");
}

std::optional<double> parse_bytes(std::string_view text) {
  auto quantity = parse_quantity(upper(text));
  if (!quantity) return std::nullopt;
  if (!quantity->unit.ends_with('B') && quantity->unit.size() < 2) quantity->unit += 'B';
  return convert(*quantity, "B");
}

std::string format_duration(double seconds) {
  if (seconds < 0.9995) return fmt::format("{:.3g} ms", seconds * 1000);
  if (seconds < 99.5) return fmt::format("{:.3g} s", seconds);
  if (seconds < 5970) return fmt::format("{:.3g} min", seconds / 60);
  return fmt::format("{:.1f} h", seconds / 3600);
}

std::string format_bytes(double bytes) {
  return bytes < 1e9 ? fmt::format("{:.1f} MB", bytes / 1e6) : fmt::format("{:.1f} GB", bytes / 1e9);
}

std::string format_gain(double fraction) {
  return fmt::format("{:+.1f}%", fraction * 100);
}

}  // namespace arbor
