#pragma once

#include <string>
#include <string_view>
#include <tl/expected.hpp>

namespace arbor {

// One spelling for a metric, however it was typed or printed: "P99 (ms)" and "p99-ms" are both "p99_ms".
std::string metric_name(std::string_view text);

// "ms" in "small/ms", and "ns/op" in "sort/ns/op". What comes before it is the case.
std::string_view field_of(std::string_view name);

// Whether `pattern`, which is spelt as metric_name() does but may hold `*`, names `metric`. A `*` crosses slashes.
bool name_matches(const std::string& pattern, std::string_view metric);

// A bound that every kept version must meet: "p99_ms <= 200" or "accuracy >= 0.99 * baseline".
struct Limit {
  std::string text;
  std::string metric;  // with `*`, each case that it matches is held against its own baseline
  bool upper = true;
  bool strict = false;
  bool equal = false;
  bool relative = false;  // `amount` multiplies the original baseline's value
  double amount = 0;
  std::string unit;

  // Whether it bounds that very metric or case, under any of a tool's names for its time. A limit on the geometric
  // mean of some cases covers none of them.
  [[nodiscard]] bool covers(std::string_view metric_or_case) const;
  [[nodiscard]] double bound(double baseline) const { return relative ? amount * baseline : amount; }
  [[nodiscard]] bool holds(double value, double baseline) const;
  // How far `value` is past the bound, as a share of the bound; negative where there is room.
  [[nodiscard]] double excess(double value, double baseline) const;
};

tl::expected<Limit, std::string> parse_limit(std::string_view text);

}  // namespace arbor
