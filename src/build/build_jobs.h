#pragma once

#include "build/commands.h"

// The commands that a build is made of. The Builder decides which to run, and in what.
namespace arbor {

// The user's build, with ccache and the candidate's padding. What it collects is the compiler wrappers' log.
// Patched sources only read the compiler's cache, so they cannot poison it for other versions.
Job build_job(Commands& commands, const Call& call, bool is_patched);

// Compiles the Python among a version's `files`, which timed runs would each do again, as they keep nothing that they
// write. Nothing where there is no module to import.
Job python_compile_job(Commands& commands, const Candidate& candidate, const Checkout& checkout,
                       const Strings& folders);

// The folder of the one Python file that may change, if nothing is built, the folder's Python is small, and no metric
// sees a run's start, as in an imported task. Starting a Python to compile it for each candidate would cost more than
// it saves, so no version has it compiled.
std::optional<fs::path> uncompiled_folder(const Spec& spec, const std::set<std::string>& files,
                                          const fs::path& sources);

}  // namespace arbor
