#pragma once

#include "campaign/project.h"
#include "cli/commands.h"

namespace arbor {

// `arbor tasks`: what the agents were asked, what they said, and what it cost.
Answer tasks_command(const Project& project, const Arguments& arguments);

}  // namespace arbor
