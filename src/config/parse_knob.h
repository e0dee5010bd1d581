#pragma once

#include "config/knob.h"
#include "config/table.h"

namespace arbor {

// Reads [knobs.NAME] from the [knobs] table.
Knob parse_knob(const Table& knobs, const std::string& name);

}  // namespace arbor
