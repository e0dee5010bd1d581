#pragma once

#include "stats/effect.h"

namespace arbor {

// Whether no case is clearly worse in `pairs`, and peak memory is in proportion to the original's. A case or the memory
// that a limit covers is held to that limit instead.
Claim examine_regressions(const Pairs& pairs, const Objective& objective, const Baseline& baseline);

}  // namespace arbor
