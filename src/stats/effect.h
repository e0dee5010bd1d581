#pragma once

#include "config/spec.h"
#include "stats/estimate.h"
#include "store/records.h"

namespace arbor {

// One metric of one side, for each pair.
Values values_of(const Pairs& pairs, Sample Pair::*side, const std::string& metric);
Metrics medians_of(const Pairs& pairs, Sample Pair::*side);

// The same pairs with the sides swapped.
Pairs mirrored(Pairs pairs);

// How much better the candidate was in each pair: the log of the ratio, or, where the metric can be zero or less, the
// difference as a share of `scale`.
struct Advantages {
  Values values;
  bool is_difference = false;
  double scale = 1;
};

Advantages advantages_of(const Pairs& pairs, const Objective& objective, const Baseline& baseline);

// Nothing for fewer than two pairs.
std::optional<Effect> effect_of(const Advantages& advantages, const std::string& method, const Baseline& baseline,
                                double confidence = 0.95);
// The same for one case of the objective, from the pairs in which both sides report it.
Advantages advantages_of_case(const Pairs& pairs, const std::string& name, Goal goal);

}  // namespace arbor
