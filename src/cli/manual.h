#pragma once

#include "base/text.h"

namespace arbor {

// The manual page and the shells' completions, from the same description of the commands as --help.

struct OptionHelp {
  Strings flags;      // "-h" and "--help"; none for a positional argument
  std::string value;  // what it takes, such as "FILE"; empty for a switch
  std::string description;
};

struct CommandHelp {
  std::string name, description;
  std::vector<OptionHelp> options;
};

// From examples.toml, indented; empty if there are none. "arbor" has those of the program as a whole.
std::string examples_of(const std::string& command);

std::string manual_page(const std::vector<CommandHelp>& commands);
// Throws a usage Error unless `shell` is bash, zsh or fish.
std::string completion_script(const std::string& shell, const std::vector<CommandHelp>& commands);

}  // namespace arbor
