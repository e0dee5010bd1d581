#pragma once

#include "build/commands.h"

namespace arbor {

// An entry of first-calls.toml.
struct FirstCallSwitch {
  bool watch = true;
  std::string shows, timed;
  Environment variables;  // none if it cannot be switched
};

// Nothing for a tool that is not known to repeat its inputs.
std::optional<FirstCallSwitch> first_call_switch(const std::string& tool);

// A line for each function that `text` defines in C, C++ or Rust: its name, and how many integer and floating-point
// registers its arguments fill at least.
Strings native_functions(const std::string& path, const std::string& text);

// The job of Workload::run_first_calls. Nothing if there is no editable code that can be watched.
std::optional<Job> first_call_job(Commands& commands, Call bench, const std::string& tool, const Strings& changed);

// By the file's language.
bool can_watch_calls_into(const std::string& path);

}  // namespace arbor
