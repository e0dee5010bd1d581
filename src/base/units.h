#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <tl/expected.hpp>

namespace arbor {

// A number as people and programs print it, with the unit that follows it.
struct Quantity {
  double value = 0;
  std::string unit;
};

// Reads a number and its unit from the start of `text`, and removes them from it. Exponents, thousands separators,
// NaN and infinity are understood. The error is empty if there is no number, and says why if it is ambiguous.
tl::expected<Quantity, std::string> take_quantity(std::string_view& text);

// `text` as a whole is one finite quantity.
std::optional<Quantity> parse_quantity(std::string_view text);

// `quantity` in another unit of time, size or rate; nothing if the two do not measure the same thing.
std::optional<double> convert(const Quantity& quantity, std::string_view unit);

// "90", "90s", "2 min", "1h30m" or "1:30:00", in seconds.
std::optional<double> parse_duration(std::string_view text);

// "512MB" or "2 GiB", in bytes.
std::optional<double> parse_bytes(std::string_view text);

std::string format_duration(double seconds);
std::string format_bytes(double bytes);
std::string format_gain(double fraction);  // "+12.3%"

}  // namespace arbor
