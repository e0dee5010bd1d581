#include "propose/retry/flakiness.h"

#include <algorithm>
#include <cmath>

namespace arbor {
namespace {

constexpr int k_least_failures = 3;
// Low, as a wrong guess is put right by the next failure, and a winner with a flaky value is lost at the gate.
constexpr double k_least_odds = 2;

struct Count {
  int failures = 0;
  int runs = 0;

  void add(const Sighting& sighting) {
    failures += sighting.failed ? 1 : 0;
    runs += sighting.clean_runs + (sighting.failed ? 1 : 0);
  }
  // Of these very outcomes, where every rate of failure is as likely as any other.
  [[nodiscard]] double log_chance() const {
    const auto log_factorial = [](int n) {
      int sign = 0;
      return lgamma_r(n + 1, &sign);
    };
    return log_factorial(failures) + log_factorial(runs - failures) - log_factorial(runs + 1);
  }
};

// Those that hold for some version that is known to be flaky.
std::vector<Condition> suspects(const std::vector<Sighting>& sightings, const Spec& spec) {
  std::vector<Condition> conditions;
  for (const Sighting& sighting : sightings) {
    if (!sighting.failed) continue;
    for (const auto& [name, value] : *sighting.traits) {
      const Knob* knob = spec.find_knob(name);
      for (const char* relation : {"=", ">=", "<="}) {
        const Condition condition{name, relation, value};
        const bool fits =
            condition.relation == "=" ? knob == nullptr || !knob->range : knob != nullptr && knob->is_ordered();
        const auto has_it = [&](const Sighting& other) { return other.is_flaky && condition.holds(*other.traits); };
        if (fits && std::ranges::count(conditions, condition) == 0 && std::ranges::any_of(sightings, has_it))
          conditions.push_back(condition);
      }
    }
  }
  return conditions;
}

}  // namespace

std::optional<FlakyValue> flaky_value(const std::vector<Sighting>& sightings, const Traits& best, const Spec& spec) {
  std::optional<FlakyValue> culprit;
  double best_odds = std::log(k_least_odds);
  for (const Condition& condition : suspects(sightings, spec)) {
    Count all;
    Count with;
    Count without;
    for (const Sighting& sighting : sightings) {
      all.add(sighting);
      (condition.holds(*sighting.traits) ? with : without).add(sighting);
    }
    const bool stands_out = with.failures * without.runs > 4 * without.failures * with.runs;
    if (condition.holds(best) || with.failures < k_least_failures || !stands_out) continue;
    // The rest either never fails, or has a rate of its own. Any of the traits might have been the one.
    const double odds = with.log_chance() + (without.failures == 0 ? 0 : without.log_chance()) - all.log_chance() -
                        std::log(static_cast<double>(std::max<size_t>(best.size(), 1)));
    if (odds <= best_odds) continue;
    best_odds = odds;
    culprit = {condition, with.failures, with.runs};
  }
  return culprit;
}

}  // namespace arbor
