#pragma once

#include "stats/effect.h"

namespace arbor {

// The objective's limits, one for each case that a wildcard matches, each in the unit that the baseline reports its
// metric in. Throws a usage Error if a limit's unit cannot be converted.
std::vector<Limit> limits_in_units(const Objective& objective, const Baseline& baseline);

// How sure a breach must be.
enum class Doubt {
  counts_against,  // the mean or the median is past the bound
  counts_for,      // the whole 95% interval is
};

// For each limit that the candidate's side of `pairs` breaks: "p99_ms is 250, against p99_ms <= 200".
// A limit relative to the baseline uses the other side if `against_original`, and else the baseline's first runs.
Strings broken_limits(const Pairs& pairs, const Objective& objective, const Baseline& baseline, Doubt doubt,
                      bool against_original);

// The same for one set of values.
Strings broken_limits(const Metrics& metrics, const Objective& objective, const Baseline& baseline);

// Whether some limit is relative to a value that varies, so that the original has to be measured again beside it.
bool needs_fresh_baseline(const Objective& objective, const Baseline& baseline);

}  // namespace arbor
