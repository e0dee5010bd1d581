#pragma once

#include <string>
#include <tl/expected.hpp>

namespace arbor {

// Replaces one passage of a file. Nothing here has an effect.
struct Edit {
  std::string old_text;
  std::string until;  // if not empty, the passage goes on to the end of the first such text after `old_text`
  std::string new_text;
};

// Spaces and line ends need not match, but the place must be unambiguous. The error shows the nearest lines.
tl::expected<std::string, std::string> apply_edit(const std::string& content, Edit edit);

// Lines `first` to `last` of `content`, from 1, each after its number.
std::string numbered_lines(std::string_view content, size_t first, size_t last);

}  // namespace arbor
