#pragma once

#include <functional>

#include "store/records.h"

namespace arbor {

// The text of a line of the sources; empty if it is not at hand.
using LineReader = std::function<std::string(const std::string& file, int64_t line)>;

// For a person or a model: the `most` hottest functions, the call tree, the hottest lines and the diagnosis.
std::string describe(const Profile& profile, size_t most, const LineReader& read_line = {});

}  // namespace arbor
