#pragma once

#include "cli/commands.h"

namespace arbor {

// `arbor import`, which makes the current folder a repository if it is none. A failure leaves the folder as it was.
Answer import_command(const Arguments& arguments);

}  // namespace arbor
