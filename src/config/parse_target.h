#pragma once

#include "config/spec.h"
#include "config/table.h"

namespace arbor {

// Reads [target]. Where it `serves`, [serve] takes the place of bench.
Target parse_target(const Table& table, const SpecContext& context, bool serves);

}  // namespace arbor
