#include "store/constraint.h"

#include <fmt/core.h>

#include <algorithm>

namespace arbor {

Traits traits_of(const KnobValues& all_knobs, const Settings& settings) {
  Traits traits = all_knobs;
  for (const auto& [group, setting] : settings) traits["[" + group + "]"] = setting.id;
  return traits;
}

bool Condition::holds(const Traits& traits) const {
  const auto trait = traits.find(name);
  if (trait == traits.end()) return false;
  if (relation == "=" || relation == "!=") return (trait->second == value) == (relation == "=");
  const double above = std::strtod(trait->second.c_str(), nullptr) - std::strtod(value.c_str(), nullptr);
  return above == 0 ? relation.ends_with('=') : relation.starts_with(above > 0 ? '>' : '<');
}

bool Constraint::forbids(const Traits& traits) const {
  return (is_users || !evidence.empty()) &&
         std::ranges::all_of(conditions, [&](const Condition& condition) { return condition.holds(traits); });
}

std::string Constraint::text() const {
  Strings parts;
  for (const auto& [name, relation, value] : conditions) {
    parts.push_back(name.starts_with('[') ? value : fmt::format("{} {} {}", name, relation, value));
  }
  return fmt::format("avoid {}: {}", join(parts, " with "), cause);
}

bool is_forbidden(const Traits& traits, const std::vector<Constraint>& constraints) {
  return std::ranges::any_of(constraints, [&](const Constraint& constraint) { return constraint.forbids(traits); });
}

}  // namespace arbor
