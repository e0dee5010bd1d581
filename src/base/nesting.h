#pragma once

#include <string_view>

// Looks at a text before a library parses it, as those recurse without a limit.
namespace arbor {

constexpr size_t k_deepest_nesting = 64;
constexpr size_t k_most_json_keys = 10'000;  // of one object, as keeping them in order takes quadratic time

// Whether JSON keeps to both limits. It may still be no JSON.
bool is_modest_json(std::string_view text);

// The number of the first line of TOML that nests too deeply, by brackets and dotted keys together; 0 if none does.
size_t too_deep_toml_line(std::string_view text);

}  // namespace arbor
