#pragma once

#include "spec/knob.h"
#include "spec/table.h"

namespace arbor {

// Reads [knobs.NAME] from the [knobs] table.
Knob parse_knob(const Table& knobs, const std::string& name);

}  // namespace arbor
