#include "stats/effect.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace arbor {

Values values_of(const Pairs& pairs, Sample Pair::*side, const std::string& metric) {
  Values values;
  for (const Pair& pair : pairs) {
    const Metrics& metrics = (pair.*side).metrics;
    if (const auto found = metrics.find(metric); found != metrics.end()) values.push_back(found->second);
  }
  return values;
}

Metrics medians_of(const Pairs& pairs, Sample Pair::*side) {
  Metrics medians;
  if (pairs.empty()) return medians;
  for (const auto& [name, value] : (pairs[0].*side).metrics) medians[name] = median(values_of(pairs, side, name));
  return medians;
}

Pairs mirrored(Pairs pairs) {
  for (Pair& pair : pairs) std::swap(pair.incumbent, pair.candidate);
  return pairs;
}

Advantages advantages_of(const Pairs& pairs, const Objective& objective, const Baseline& baseline) {
  const Values before = values_of(pairs, &Pair::incumbent, objective.metric);
  const Values after = values_of(pairs, &Pair::candidate, objective.metric);
  const auto crosses_zero = [](const Values& values) {
    return std::ranges::any_of(values, [](double v) { return v <= 0; });
  };
  Advantages advantages{.is_difference = baseline.is_difference || crosses_zero(before) || crosses_zero(after)};
  if (advantages.is_difference) {
    // A score near zero is no yardstick: against it, mere noise would look like a landslide.
    for (const double scale : {std::abs(mean(after)), std::max(std::abs(mean(before)), 5 * baseline.noise)}) {
      if (scale > 0) advantages.scale = scale;
    }
  }
  const double direction = objective.goal == Goal::max ? 1 : -1;
  for (size_t i = 0; i < std::min(before.size(), after.size()); ++i) {
    const double step =
        advantages.is_difference ? (after[i] - before[i]) / advantages.scale : std::log(after[i]) - std::log(before[i]);
    advantages.values.push_back(step == 0 ? 0 : direction * std::clamp(step, -1e100, 1e100));
  }
  return advantages;
}

Advantages advantages_of_case(const Pairs& pairs, const std::string& name, Goal goal) {
  Pairs with_it;
  for (const Pair& pair : pairs) {
    const auto before = pair.incumbent.metrics.find(name);
    const auto after = pair.candidate.metrics.find(name);
    if (before != pair.incumbent.metrics.end() && after != pair.candidate.metrics.end())
      with_it.push_back({.incumbent = {{*before}}, .candidate = {{*after}}});
  }
  return advantages_of(with_it, {.metric = name, .goal = goal}, {});
}

std::optional<Effect> effect_of(const Advantages& advantages, const std::string& method, const Baseline& baseline,
                                double confidence) {
  if (advantages.values.size() < 2) return std::nullopt;
  const Estimate seen = estimate(advantages.values);
  const auto reported = [&](double advantage) {
    const double value =
        advantages.is_difference ? advantage * advantages.scale : std::expm1(std::min(advantage, 100.0));
    return std::strtod(fmt::format("{:.12g}", value).c_str(), nullptr);  // twice as fast is 1, not 0.9999999999999984
  };
  return Effect{.value = reported(seen.centre),
                .low = reported(seen.low(confidence)),
                .high = reported(seen.high(confidence)),
                .is_difference = advantages.is_difference,
                .advantage = seen.centre,
                .spread = seen.spread,
                .pairs = static_cast<int>(advantages.values.size()),
                .method = baseline.spread == 0 && all_equal(advantages.values) ? "exact" : method};
}

}  // namespace arbor
