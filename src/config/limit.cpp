#include "config/limit.h"

#include <fnmatch.h>
#include <re2/re2.h>

#include <cmath>

#include "base/text.h"
#include "base/units.h"

namespace arbor {
namespace {

std::string metric_pattern(std::string_view text) {
  constexpr std::string_view k_kept = "\xff";  // counts as a letter, and is no part of UTF-8
  return replace_all(metric_name(replace_all(std::string(text), "*", k_kept)), k_kept, "*");
}

// A tool's main time has a name of the tool's, and also "time".
std::string with_plain_time(std::string name) {
  static const RE2 main_time("/(ns/op|ns_op|ns_per_op|real_time|median|mean|avg_ns)$");
  RE2::Replace(&name, main_time, "/time");
  return name;
}

}  // namespace

std::string metric_name(std::string_view text) {
  std::string name;
  bool gap = false;
  for (const char c : lower(text)) {
    const auto byte = static_cast<unsigned char>(c);
    if (std::isalnum(byte) == 0 && byte < 0x80 && c != '/' && c != '.') {
      gap = true;
      continue;
    }
    if (gap && !name.empty() && c != '/' && name.back() != '/') name += '_';
    name += c;
    gap = false;
  }
  while (name.ends_with('.') || name.ends_with('_')) name.pop_back();  // "score.....: 3"
  return name;
}

std::string_view field_of(std::string_view name) {
  static const Strings denominators{"s", "sec", "second", "op", "iter"};
  const size_t slash = name.rfind('/');
  if (slash == std::string_view::npos) return name;
  const bool is_ratio = slash > 0 && is_among(metric_name(name.substr(slash + 1)), denominators);
  return name.substr((is_ratio ? name.rfind('/', slash - 1) : slash) + 1);
}

bool name_matches(const std::string& pattern, std::string_view metric) {
  if (pattern == metric) return true;
  const bool is_no_case = metric == "bench/time" || metric == "bench/peak_memory";
  return !is_no_case && fnmatch(pattern.c_str(), metric_name(metric).c_str(), 0) == 0;
}

bool Limit::covers(std::string_view metric_or_case) const {
  return name_matches(metric, metric_or_case) ||
         name_matches(with_plain_time(metric), with_plain_time(std::string(metric_or_case)));
}

bool Limit::holds(double value, double baseline) const {
  constexpr double k_rounding = 1e-12;
  return excess(value, baseline) <= (strict ? -k_rounding : k_rounding);
}

double Limit::excess(double value, double baseline) const {
  const double edge = bound(baseline);
  const double above = (value - edge) / (edge == 0 ? 1 : std::abs(edge));
  if (equal) return std::abs(above);
  return upper ? above : -above;
}

tl::expected<Limit, std::string> parse_limit(std::string_view text) {
  static const RE2 comparison(R"(([^<>=]+?)\s*(<=|>=|==|<|>|=)\s*([^<>=]+))");
  static const RE2 relative(R"((?i)(?:(.+?)\s*(?:[*x×]|of)?\s*)?baseline(?:\s*([*x×/+-])\s*(.+))?)");
  const auto malformed =
      tl::unexpected<std::string>("is not a limit. Write it like \"p99_ms <= 200\" or \"accuracy >= 0.99 * baseline\"");
  Limit limit{.text = std::string(trim(text))};
  std::string name;
  std::string sign;
  std::string bound;
  if (!RE2::FullMatch(replace_all(replace_all(limit.text, "≤", "<="), "≥", ">="), comparison, &name, &sign, &bound)) {
    return malformed;
  }
  limit.metric = metric_pattern(name);
  limit.upper = sign[0] == '<';
  limit.equal = sign[0] == '=';
  limit.strict = sign == "<" || sign == ">";

  std::string before;
  std::string operation;
  std::string after;
  limit.relative = RE2::FullMatch(bound, relative, &before, &operation, &after);
  if (limit.relative) bound = before.empty() && after.empty() ? "1" : before + after;
  const auto quantity = parse_quantity(bound);
  if (!quantity || limit.metric.empty() || (!before.empty() && !after.empty())) return malformed;
  limit.amount = quantity->value;
  if (!limit.relative) {
    limit.unit = quantity->unit;
    return limit;
  }
  const bool percent = quantity->unit == "%";
  const bool offset = operation == "+" || operation == "-";
  if ((!percent && (offset || !quantity->unit.empty())) || (operation == "/" && !std::isfinite(1 / limit.amount)))
    return malformed;
  if (percent) limit.amount /= 100;
  if (offset) limit.amount = operation == "+" ? 1 + limit.amount : 1 - limit.amount;
  if (operation == "/") limit.amount = 1 / limit.amount;
  return limit;
}

}  // namespace arbor
