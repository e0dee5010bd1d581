#include "tree/candidate.h"

#include <algorithm>

namespace arbor {

bool Change::overlaps(const Change& other) const {
  return std::ranges::any_of(knobs, [&](const auto& knob) { return other.knobs.contains(knob.first); }) ||
         std::ranges::any_of(settings, [&](const auto& setting) { return other.settings.contains(setting.first); }) ||
         std::ranges::find_first_of(patches, other.patches) != patches.end();
}

void Change::add(const Change& other) {
  patches.insert(patches.end(), other.patches.begin(), other.patches.end());
  for (const auto& [name, value] : other.knobs) knobs[name] = value;
  for (const auto& [group, setting] : other.settings) settings[group] = setting;
}

std::string describe(const KnobValues& knobs) {
  Strings parts;
  for (const auto& [name, value] : knobs) parts.push_back(std::string(name).append("=").append(value));
  return join(parts, ", ");
}

}  // namespace arbor
