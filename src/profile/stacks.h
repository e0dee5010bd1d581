#pragma once

#include "profile/readers.h"

namespace arbor {

// Folded stacks, or the output of `perf script`.
ParsedProfile read_stacks(std::string_view bytes, const ProjectFiles& project);

}  // namespace arbor
