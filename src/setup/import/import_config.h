#pragma once

#include <map>

#include "config/spec.h"
#include "setup/import/import_task.h"

namespace arbor {

inline constexpr const char* k_statement_file = "arbor-task.md";

const char* name_of(TaskFormat format);

// What Arbor adds to the task's own files, by path: the configuration, named `config`, the statement and the runner.
std::map<std::string, std::string> generated_files(const TaskFolder& folder, const ImportedTask& task,
                                                   const std::string& config);

}  // namespace arbor
