#pragma once

#include "campaign/project.h"
#include "cli/commands.h"

namespace arbor {

Answer report_command(const Project& project, const Arguments& arguments);

}  // namespace arbor
