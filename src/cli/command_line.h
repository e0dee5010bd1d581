#pragma once

namespace arbor {

// Runs Arbor's command line and returns the exit status.
int run_command_line(int count, const char* const* words);

}  // namespace arbor
