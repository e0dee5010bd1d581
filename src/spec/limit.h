#pragma once

#include <string>
#include <string_view>
#include <tl/expected.hpp>

namespace arbor {

// One spelling for a metric, however it was typed or printed: "P99 (ms)" and "p99-ms" are both "p99_ms".
std::string metric_name(std::string_view text);

// A bound that every kept version must meet: "p99_ms <= 200" or "accuracy >= 0.99 * baseline".
struct Limit {
  std::string text;
  std::string metric;
  bool upper = true;
  bool strict = false;
  bool equal = false;
  bool relative = false;  // `amount` multiplies the original baseline's value
  double amount = 0;
  std::string unit;

  [[nodiscard]] double bound(double baseline) const { return relative ? amount * baseline : amount; }
  [[nodiscard]] bool holds(double value, double baseline) const;
  // How far `value` is past the bound, as a share of the bound; negative where there is room.
  [[nodiscard]] double excess(double value, double baseline) const;
};

tl::expected<Limit, std::string> parse_limit(std::string_view text);

}  // namespace arbor
