#pragma once

#include "cli/commands.h"

namespace arbor {

// `arbor load URL`: one run of the load generator against a server that is up already.
Answer load_command(const Arguments& arguments);

}  // namespace arbor
