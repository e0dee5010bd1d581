#pragma once

#include "campaign/project.h"
#include "cli/commands.h"

namespace arbor {

Answer hint_command(const Project& project, const Arguments& arguments);
Answer constrain_command(const Project& project, const Arguments& arguments);
// `pause` or `resume`.
Answer pause_command(const Project& project, const Arguments& arguments);
Answer stop_command(const Project& project, const Arguments& arguments);

}  // namespace arbor
