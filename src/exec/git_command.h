#pragma once

#include "exec/process.h"

namespace arbor {

// Runs git in `folder`, in English and without the user's hooks. It gets no variables but `environment`.
// Throws a machine Error if git is missing or the disk is full; any other failure is in the result.
Finished run_git(const fs::path& folder, const Strings& arguments, const std::string& input, Environment environment);

// The host's variables, without those by which a hook or an alias that has started Arbor names its own repository.
Environment environment_for_another_repository();

}  // namespace arbor
