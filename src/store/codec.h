#pragma once

#include <string>
#include <string_view>

namespace arbor {

// The stored form of the tree's types, which is JSON. A missing field takes its default, so adding one needs no
// migration; renaming one breaks stored campaigns.
template <typename T>
std::string encode(const T& value);

// Throws a machine Error if `text` is damaged.
template <typename T>
T decode(std::string_view text);

}  // namespace arbor
