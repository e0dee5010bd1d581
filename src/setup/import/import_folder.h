#pragma once

#include "base/files.h"
#include "base/text.h"

namespace arbor {

// What a task's folder holds. Paths are relative to `root`, and sorted.
struct TaskFolder {
  fs::path root;
  Strings files;                // a link to a file counts as that file
  Strings links;                // to folders, or to nothing
  Strings secrets;              // those of `files` that may hold a key: to be read, and never copied
  Strings uncommitted, strays;  // those of `files` that git leaves out: which the task names, and which it does not
  Strings results;              // folders of earlier runs, whose files are not listed; nor are caches

  [[nodiscard]] bool has(const std::string& file) const { return is_among(file, files); }
  // The files whose whole path matches a regular expression.
  [[nodiscard]] Strings matching(const std::string& pattern) const;
  // The file that a configuration names. That path may start from a folder above the task's. Empty if there is none.
  [[nodiscard]] std::string locate(const fs::path& named) const;
};

// Lists the task, without the paths in `skipped`. Throws a usage Error if it is no folder, or too large.
TaskFolder list_task_folder(const fs::path& folder, const std::vector<fs::path>& skipped);

}  // namespace arbor
