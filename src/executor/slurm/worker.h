#pragma once

#include "base/files.h"

namespace arbor {

// `arbor work`, which runs on a cluster's node. It never opens the campaign's database.

// Judges the candidate in `folder`'s order, and leaves the result beside it.
void work_on_order(const fs::path& folder);

// Is the campaign's lab, on standard input and output, until its input ends.
void work_as_lab();

}  // namespace arbor
