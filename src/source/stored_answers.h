#pragma once

#include "source/source_change.h"

namespace arbor {

// Signs that a patch stores an answer in place of computing it. Pure.

// A number of `output` that the patch writes into the sources.
std::optional<std::string> copied_answer_in(const std::vector<SourceChange>& changes, std::string_view output);

// New code that keeps a function's arguments beyond its call, as a memo does.
std::optional<std::string> memo_in(const std::vector<SourceChange>& changes);

}  // namespace arbor
