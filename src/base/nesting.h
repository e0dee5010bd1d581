#pragma once

#include <cstddef>

namespace arbor {

// Of JSON, TOML and YAML that others wrote. Copying or printing a document takes stack for each level.
constexpr size_t k_deepest_nesting = 64;

}  // namespace arbor
