#include "spec/limit.h"

#include <re2/re2.h>

#include <cmath>

#include "base/text.h"
#include "base/units.h"

namespace arbor {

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
  limit.metric = metric_name(name);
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
