#pragma once

#include <optional>

#include "profile/readers.h"

namespace arbor {

// The CSV of `nsys stats`, of ncu (details or raw) and of rocprof (statistics or trace). Nothing if `text` is none.
std::optional<ParsedProfile> read_kernel_table(std::string_view text);

}  // namespace arbor
