#pragma once

#include "stats/effect.h"

namespace arbor {

// A two-sided sequential test. The pairs are looked at on a fixed schedule, and an error rate of 1% is split evenly
// over all the looks and all the things that are tested (Bonferroni). So every interval holds at once, whenever the
// test stops.

enum class Difference { undecided, same, faster, slower };

std::string name_of(Difference difference);

// Whether the schedule has a look at so many pairs. One more is allowed, when the time has run out.
bool is_scheduled_look(size_t pairs);
bool is_past_last_look(size_t pairs);
double confidence_of_each_look(size_t tests);

// `same` if the whole interval lies within `min_gain` of zero. A difference needs an interval without zero, and an
// estimate beyond `min_gain`.
Difference difference_in(const Advantages& advantages, double min_gain, double confidence);

}  // namespace arbor
