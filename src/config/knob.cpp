#include "config/knob.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/units.h"

namespace arbor {
namespace {

bool is_number(const KnobValue& value) {
  return value.type == ValueType::integer || value.type == ValueType::real;
}

}  // namespace

std::string real_text(double value) {
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

double KnobValue::number() const {
  return std::strtod(text.c_str(), nullptr);  // std::stod throws for a denormal
}

bool Knob::is_ordered() const {
  return std::ranges::all_of(values, is_number);
}

ValueType Knob::type_of(const std::string& value) const {
  if (range) return range->integer ? ValueType::integer : ValueType::real;
  const auto found = std::ranges::find(values, value, &KnobValue::text);
  return found == values.end() ? ValueType::text : found->type;
}

std::optional<std::string> Knob::accept(std::string_view typed) const {
  if (std::ranges::find(values, typed, &KnobValue::text) != values.end()) return std::string(typed);
  auto number = parse_quantity(typed);
  if (number && !number->unit.empty()) number.reset();
  for (const KnobValue& value : values) {
    if (lower(value.text) == lower(trim(typed))) return value.text;
    if (number && is_number(value) && value.number() == number->value) return value.text;
  }
  if (!range || !number || number->value < range->low || number->value > range->high) return std::nullopt;
  if (!range->integer) return real_text(number->value);
  if (number->value != std::floor(number->value)) return std::nullopt;
  return std::to_string(std::llround(number->value));
}

std::string Knob::describe() const {
  if (range) return fmt::format("a {}number from {} to {}", range->integer ? "whole " : "", range->low, range->high);
  Strings texts;
  for (const KnobValue& value : values) texts.push_back(value.text.empty() ? "\"\"" : value.text);
  return "one of " + excerpt(join(texts, ", "), 200);
}

}  // namespace arbor
