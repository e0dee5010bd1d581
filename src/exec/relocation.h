#pragma once

#include "exec/process.h"

// Where nothing can be mounted, a command is sent to the source of each mount, in place of its target.
namespace arbor {

// Changes the paths in the job's command and variables, and puts a link where one mount lies inside another.
void relocate(Job& job, const std::vector<Mount>& mounts);

// Relocates it, and grants it the host's files under `view`. Its home is a folder of links that is made at `home`.
// With `hides_names`, it cannot list a folder that it cannot read.
void confine_by_landlock(Job& job, const std::vector<Mount>& view, const fs::path& home, bool hides_names);

}  // namespace arbor
