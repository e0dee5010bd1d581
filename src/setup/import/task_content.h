#pragma once

#include "setup/import/import_task.h"

namespace arbor {

// Asks git which files of a task are its content. Of the others, those that the content names go to `uncommitted`, and
// the rest to `strays`. Any that may hold a key joins `secrets`.
void sort_out_content(TaskFolder& folder, const ImportedTask& task);

}  // namespace arbor
