#pragma once

#include "detect/survey.h"
#include "exec/git.h"

namespace arbor {

// Looks at the repository and the machine, and runs none of the project's code.
// Throws a usage Error if there is no commit.
Survey take_survey(const Repository& repository);

}  // namespace arbor
