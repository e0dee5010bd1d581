#include "config/parse_knob.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/units.h"
#include "config/team.h"

namespace arbor {
namespace {

constexpr size_t k_most_values = 1000;

ValueType type_of(const toml::node& node) {
  if (node.is_integer()) return ValueType::integer;
  if (node.is_floating_point()) return ValueType::real;
  return node.is_boolean() ? ValueType::boolean : ValueType::text;
}

std::vector<KnobValue> parse_values(const Table& table) {
  const toml::array* list = table.find("values")->as_array();
  if (list == nullptr || list->empty() || list->size() > k_most_values) {
    table.fail("values", fmt::format("must list 1 to {} values, as in [8, 16, 32]", k_most_values));
  }
  std::vector<KnobValue> values;
  std::set<std::string> seen;
  for (const toml::node& item : *list) {
    const auto text = scalar_text(item);
    if (!text || text->find('\0') != std::string::npos || !std::isfinite(item.value_or(0.0))) {
      table.fail("values", "may hold only finite numbers, true, false and text");
    }
    if (seen.insert(*text).second) values.push_back({*text, type_of(item)});
  }
  return values;
}

KnobRange parse_range(const Table& table) {
  const toml::array* ends = table.find("range")->as_array();
  const auto end = [&](size_t i) {
    const auto quantity =
        ends != nullptr && ends->size() == 2 ? parse_quantity(scalar_text((*ends)[i]).value_or("")) : std::nullopt;
    if (!quantity || !quantity->unit.empty() || std::abs(quantity->value) > 1e15) {
      table.fail("range", "must be two numbers, as in [1, 512]");
    }
    return quantity->value;
  };
  KnobRange range{.low = end(0), .high = end(1), .log = table.flag("log").value_or(false)};
  if (range.low >= range.high) table.fail("range", "must go from low to high, as in [1, 512]");
  if (range.log && range.low <= 0) table.fail("range", "must start above zero where log = true");
  const toml::node* initial = table.find("default");
  range.integer = !(*ends)[0].is_floating_point() && !(*ends)[1].is_floating_point() &&
                  range.low == std::floor(range.low) && range.high == std::floor(range.high) &&
                  (initial == nullptr || initial->value_or(0.0) == std::floor(initial->value_or(0.0)));
  return range;
}

}  // namespace

Knob parse_knob(const Table& knobs, const std::string& name) {
  if (!RE2::FullMatch(name, "[A-Za-z_][A-Za-z0-9_]*") || name.starts_with("ARBOR_") || name == "PATH") {
    knobs.fail(name,
               "cannot name a knob, which becomes an environment variable. Use letters, digits and _, and neither "
               "PATH nor ARBOR_...");
  }
  const Table table = knobs.table(name);
  table.allow_only({"values", "range", "log", "default", "layer", "rebuild"});
  Knob knob{.name = name, .rebuild = table.flag("rebuild")};
  knob.layer = table.choice("layer", stack_layers());
  if ((table.find("values") == nullptr) == (table.find("range") == nullptr)) {
    knobs.fail(name, "needs either values = [8, 16, 32] or range = [1, 512], and not both");
  }
  if (table.find("range") != nullptr) {
    knob.range = parse_range(table);
  } else {
    knob.values = parse_values(table);
  }
  const std::string typed =
      table.scalar("default").value_or(knob.range ? real_text(knob.range->low) : knob.values[0].text);
  const auto initial = knob.accept(typed);
  if (!initial) table.fail("default", fmt::format("cannot be \"{}\". It must be {}", excerpt(typed), knob.describe()));
  knob.initial = *initial;
  if (knob.is_ordered()) std::ranges::stable_sort(knob.values, {}, &KnobValue::number);
  return knob;
}

}  // namespace arbor
