#pragma once

#include "base/files.h"
#include "config/spec.h"
#include "store/candidate.h"

namespace arbor {

// The parts of the home folder that hold tools, and so stay in sight of a model's commands: the usual places of
// toolchains, and the installations that `variables` and `programs` lead to. Parents come before their children.
std::vector<fs::path> tools_in_home(const Environment& variables, const std::vector<fs::path>& programs);

// Whether it is a script or a binary, and not data that happens to have their mode.
bool is_program(const fs::path& file);

// The programs that the user's commands name by their paths.
std::vector<fs::path> programs_of(const Spec& spec);

// The files that a shell command names by a full path, or by one from the home folder.
std::vector<fs::path> files_named_in(std::string_view command);

}  // namespace arbor
