#pragma once

#include "setup/init/proposal.h"

namespace arbor {

// A short, commented arbor.toml. Where no benchmark was found, `bench` is empty and marked.
std::string config_text(const ConfigProposal& proposal);

// The number of the line that sets `key`, or offers it in a comment; 0 if there is none.
size_t line_of_key(const std::string& config, const std::string& key);

// The configuration `text`, from the file `name`, with `answers` in place of its own keys. Comments are lost.
// Throws a usage Error if it is not TOML, or has a server in place of the benchmark that is given.
std::string with_answers(const std::string& text, const std::string& name, const Answers& answers);

}  // namespace arbor
