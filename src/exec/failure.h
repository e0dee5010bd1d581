#pragma once

#include "exec/process.h"
#include "store/verdict.h"

namespace arbor {

bool speaks_of_no_memory(const std::string& log);

// Why a command did not succeed; nothing if it did. `name` is its key in arbor.toml, and `reason` is for a plain
// failure: an exit status or a signal.
std::optional<Failure> failure_of(const Finished& finished, std::string_view name, Reason reason);

}  // namespace arbor
