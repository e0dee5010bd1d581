#pragma once

#include "campaign/project.h"
#include "cli/commands.h"

namespace arbor {

// Prints its address at once, and serves until it is interrupted.
Answer dashboard_command(const Project& project, const Arguments& arguments);

}  // namespace arbor
