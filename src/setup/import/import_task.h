#pragma once

#include <optional>

#include "setup/import/import_folder.h"

namespace arbor {

enum class TaskFormat { openevolve, shinka };

struct TaskModel {
  std::string name, url, key_env;
  std::optional<double> max_tokens;
};

// An OpenEvolve or ShinkaEvolve task, in the terms that the two share. Files are relative to its folder.
struct ImportedTask {
  TaskFormat format = TaskFormat::openevolve;
  std::string evaluator, seed;
  std::string config;  // empty if it has none
  std::string statement;

  std::string python = "python3";  // for `sh`
  Strings runner_options;          // besides the timeout
  std::optional<double> timeout;   // seconds, for each stage
  int stages = 1;                  // at most

  std::optional<double> candidates, stall, cost;
  TaskModel model;
  Strings notes;  // what the user should know
};

// Reads the task without running any of it. `config` chooses among its YAML files, and may be empty.
// Throws a usage Error that names the file or key at fault.
ImportedTask read_task(const TaskFolder& folder, const std::string& config);

}  // namespace arbor
