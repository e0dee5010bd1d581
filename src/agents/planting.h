#pragma once

#include <optional>
#include <string>

namespace arbor {

// Faults that are put into a program on purpose, to see whether its check and its benchmark notice. Pure.

// With no seconds it is a crash. Otherwise it keeps a processor busy for so long, each time that it is reached.
struct Plant {
  double seconds = 0;
};

// Each returns the file's new text; nothing for a language that is not known, or where there is no such place.

// At the start of the function that is defined from `line` on, counted from 1.
std::optional<std::string> planted_in_function(const std::string& path, const std::string& text, size_t line,
                                               Plant plant);
// Where it runs as soon as the file is loaded. In a file with EVOLVE-BLOCK marks, inside the first block.
std::optional<std::string> planted_in_file(const std::string& path, const std::string& text, Plant plant);

}  // namespace arbor
