#pragma once

#include "store/verdict.h"

namespace arbor {

// A sentence for each case whose cost grows clearly faster than its size, from cases that are named alike but for a
// number, such as "parse_1000/ms" and "parse_8000/ms".
Strings steep_growths(const Metrics& costs);

}  // namespace arbor
