#pragma once

#include "setup/import/import_settings.h"
#include "setup/import/import_task.h"

namespace arbor {

// Each fills in what its format's settings say. The evaluator and the seed stay empty where they name none.

void read_openevolve_settings(const TaskFolder& folder, const TaskSettings& settings, ImportedTask& task);

// What the YAML lacks is taken from `launcher`, a script such as run_evo.py, if there is one.
void read_shinka_settings(const TaskFolder& folder, TaskSettings settings, const std::string& launcher,
                          ImportedTask& task);

}  // namespace arbor
