#pragma once

#include "exec/git.h"
#include "setup/init/survey.h"

namespace arbor {

// Looks at the repository and the machine, and runs none of the project's code. The survey's `ask` does, on a copy.
// Throws a usage Error if there is no commit.
Survey take_survey(const Repository& repository, bool is_sandboxed = true);

}  // namespace arbor
