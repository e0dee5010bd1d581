#pragma once

#include <optional>

#include "setup/init/makefile.h"

namespace arbor {

// A command that compiles or links. Its paths start from the survey's root.
struct CompilerCall {
  std::string output;  // empty if it names none
  Strings inputs;      // sources and objects
  bool makes_program = false;
};

std::vector<CompilerCall> compiler_calls(const RecipeLine& line, const Survey& survey);

// Whether the line does more than to compile, and to move files and print.
bool runs_something(const RecipeLine& line);

// The sources that `recipes` compile. Nothing if there may be more, as when they start another build system.
std::optional<Strings> compiled_by(const Recipes& recipes, const Survey& survey);

}  // namespace arbor
