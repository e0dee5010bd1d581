#include "evaluate/regressions.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "workload/formats/metrics.h"

namespace arbor {
namespace {

// Among many small cases, code placement alone costs some of them a few per cent.
constexpr double k_tolerated_loss = 0.05;
constexpr double k_false_alarms = 0.01;  // over all the cases together
constexpr double k_tolerated_memory_factor = 2;
constexpr double k_tolerated_memory_bytes = 64e6;

}  // namespace

Claim examine_regressions(const Pairs& pairs, const Objective& objective, const Baseline& baseline) {
  const auto claim = [](bool holds, std::string evidence, std::string metric = "") {
    return Claim{ClaimName::nothing_worse, holds, std::move(evidence), std::move(metric)};
  };
  const auto is_limited = [&](const std::string& name) {
    return name == objective.metric ||
           std::ranges::any_of(objective.limits, [&](const Limit& limit) { return limit.covers(name); });
  };
  const Metrics after = medians_of(pairs, &Pair::candidate);
  const Strings cases = cases_of(after, objective.metric, baseline.units);
  for (const std::string& name : cases) {
    const Advantages advantages = advantages_of_case(pairs, name, objective.goal);
    if (cases.size() == 1 || is_limited(name) || advantages.values.size() < 2) continue;
    const double tolerated =
        baseline.exact.contains(name) ? objective.min_gain : std::max(objective.min_gain, k_tolerated_loss);
    if (estimate(advantages.values).high(1 - k_false_alarms / static_cast<double>(cases.size())) <
        -std::log1p(tolerated))
      return claim(false, fmt::format("{} got worse: {}", excerpt(name), describe(*effect_of(advantages, "plain", {}))),
                   name);
  }
  Strings seen;
  if (cases.size() > 1) seen.push_back(fmt::format("none of {} cases is clearly worse", cases.size()));
  if (after.contains("peak_memory") && baseline.metrics.contains("peak_memory")) {
    const double now = after.at("peak_memory");
    const double first = baseline.metrics.at("peak_memory");
    const double before = medians_of(pairs, &Pair::incumbent).at("peak_memory");
    const std::string change =
        fmt::format("peak memory is {}, and the original's {}", format_bytes(now), format_bytes(first));
    // The incumbent's is the yardstick where the seed decides how much memory a run takes.
    if (!is_limited("peak_memory") && now > 1.1 * before &&
        now > std::max(k_tolerated_memory_factor * first, first + k_tolerated_memory_bytes))
      return claim(false, change, "peak_memory");
    seen.push_back(change);
  }
  if (!objective.limits.empty()) seen.emplace_back("every limit is met");
  return claim(true, seen.empty() ? "there are no cases or limits" : join(seen, "; "));
}

}  // namespace arbor
