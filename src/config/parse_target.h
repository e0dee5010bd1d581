#pragma once

#include "config/spec.h"
#include "config/table.h"

namespace arbor {

// Reads [target].
Target parse_target(const Table& table, const SpecContext& context);

}  // namespace arbor
