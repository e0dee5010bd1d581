#pragma once

#include "cli/commands.h"

namespace arbor {

Answer verify_command(const Arguments& arguments);

}  // namespace arbor
