#include "stats/limits.h"

#include <algorithm>

#include "base/error.h"
#include "base/units.h"

namespace arbor {
namespace {

constexpr size_t k_most_breaches_named = 10;

std::vector<Limit> limits_by_case(const Objective& objective, const Baseline& baseline) {
  std::vector<Limit> limits;
  for (const Limit& limit : objective.limits) {
    const size_t before = limits.size();
    for (const auto& [name, value] : baseline.metrics) {
      if (name_matches(limit.metric, name)) limits.emplace_back(limit).metric = name;
    }
    if (limits.size() == before && !contains(limit.metric, "*")) limits.push_back(limit);
  }
  return limits;
}

}  // namespace

std::vector<Limit> limits_in_units(const Objective& objective, const Baseline& baseline) {
  std::vector<Limit> limits = limits_by_case(objective, baseline);
  for (Limit& limit : limits) {
    if (limit.unit.empty()) continue;
    const auto reported = baseline.units.find(limit.metric);
    const bool has_unit = reported != baseline.units.end() && !reported->second.empty();
    const std::string unit =
        has_unit ? reported->second : limit.metric.substr(limit.metric.find_last_of("_/") + 1);  // p99_ms
    auto amount = convert({limit.amount, limit.unit}, unit);
    if (!amount && !has_unit)
      amount = limit.unit == "%" ? std::optional(limit.amount / 100) : convert({limit.amount, limit.unit}, "");
    if (!amount) {
      throw Error(Fault::usage,
                  R"(the limit "{}" is in {}, but bench reports {} {}. Write the limit as bench prints the number)",
                  limit.text, limit.unit, limit.metric, has_unit ? "in " + unit : "with no unit");
    }
    limit.amount = *amount;
  }
  return limits;
}

Strings broken_limits(const Pairs& pairs, const Objective& objective, const Baseline& baseline, Doubt doubt,
                      bool against_original) {
  Strings broken;
  for (const Limit& limit : limits_in_units(objective, baseline)) {
    const Values values = values_of(pairs, &Pair::candidate, limit.metric);
    Values originals = values_of(pairs, &Pair::incumbent, limit.metric);
    if (!against_original || originals.size() != values.size())
      originals.assign(values.size(), baseline.metrics.at(limit.metric));
    const bool is_stale = limit.relative && !against_original && !baseline.exact.contains(limit.metric);
    if (values.empty() || (is_stale && doubt == Doubt::counts_for)) continue;
    Values excesses;
    for (size_t i = 0; i < values.size(); ++i) excesses.push_back(limit.excess(values[i], originals[i]));
    const bool typical_holds =
        limit.holds(mean(values), mean(originals)) && limit.holds(median(values), median(originals));
    if (typical_holds || (doubt == Doubt::counts_for && !(estimate(excesses).low() >= 0))) continue;
    const double shown = limit.holds(median(values), median(originals)) ? mean(values) : median(values);
    broken.push_back(fmt::format("{} is {:.6g}, against {}{}", limit.metric, shown, limit.text,
                                 limit.relative ? fmt::format(" = {:.6g}", limit.bound(median(originals))) : ""));
  }
  if (const size_t count = broken.size(); count > k_most_breaches_named + 1) {
    broken.resize(k_most_breaches_named);
    broken.push_back(fmt::format("{} more cases break a limit", count - k_most_breaches_named));
  }
  return broken;
}

Strings broken_limits(const Metrics& metrics, const Objective& objective, const Baseline& baseline) {
  return broken_limits({Pair{.candidate = {metrics}}}, objective, baseline, Doubt::counts_against, false);
}

bool needs_fresh_baseline(const Objective& objective, const Baseline& baseline) {
  return std::ranges::any_of(limits_by_case(objective, baseline), [&](const Limit& limit) {
    return limit.relative && !baseline.exact.contains(limit.metric);
  });
}

}  // namespace arbor
