#pragma once

#include <tl/expected.hpp>

#include "tree/records.h"

namespace arbor {

constexpr size_t k_largest_profile = 1'000'000'000;

// Reads folded stacks or the output of `perf script`, told apart by content. The error says what was expected.
tl::expected<Profile, std::string> read_profile(std::string_view bytes);

}  // namespace arbor
