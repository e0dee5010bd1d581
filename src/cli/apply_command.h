#pragma once

#include "campaign/project.h"
#include "cli/commands.h"

namespace arbor {

Answer apply_command(const Project& project, const Arguments& arguments);

}  // namespace arbor
