#pragma once

#include "cli/commands.h"

namespace arbor {

// Writes a configuration for the current repository, or prints the schema.
Answer init_command(const Arguments& arguments);

}  // namespace arbor
