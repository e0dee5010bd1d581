#pragma once

#include "spec/spec.h"
#include "spec/table.h"

namespace arbor {

// Reads [target]. Where it `serves`, [serve] takes the place of bench.
Target parse_target(const Table& table, const SpecContext& context, bool serves);

}  // namespace arbor
