#pragma once

#include "campaign/project.h"

namespace arbor {

struct Exported {
  fs::path folder;
  fs::path sources;  // `folder`, or a folder in it if the repository has a build.sh or the like of its own
  Strings notes;
};

// Writes the best version's sources, changes.patch, and build.sh and bench.sh that reproduce it without Arbor.
// Throws a usage Error if `folder` holds anything.
Exported export_best(const Project& project, const fs::path& folder);

}  // namespace arbor
