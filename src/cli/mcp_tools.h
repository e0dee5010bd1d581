#pragma once

#include "cli/commands.h"

namespace arbor {

// `arbor mcp`: serves the campaign of the current repository until standard input ends.
Answer serve_mcp(const std::string& config);

}  // namespace arbor
