#pragma once

#include "campaign/export/export.h"

namespace arbor {

// What an export needs beside the files of its tree.
struct Inputs {
  std::map<std::string, fs::path> private_files;  // by their paths in the export, which holds no copy of them
  Strings left_out;                               // untracked, and named by nothing
  bool has_python_packages = false;               // one of which may be installed from the repository
};

// Adds the submodules, and those of the untracked files that the sources or the commands name, as they were measured.
// Nothing that a build has made is among them.
Inputs add_inputs(const Project& project, const Spec& spec, const std::vector<FileChange>& tree, Exported& exported);

}  // namespace arbor
