#pragma once

#include "exec/process.h"

// Where nothing can be mounted, a command is sent to the source of each mount, in place of its target.
namespace arbor {

// From one folder to another.
using Moves = std::map<fs::path, fs::path>;

// By the innermost move that holds it. Arbor's own folders lie in the repository, and stay where they are.
fs::path moved(const fs::path& path, const Moves& moves);

// A link in /tmp for a folder whose path has a space or the like, which LD_PRELOAD and most scripts cannot take.
// Empty if it needs none.
Moves plain_name_for(const fs::path& folder);
void link_aliases(const Moves& aliases);

// Changes the paths in the job's command and variables, and puts a link where one mount lies inside another.
void relocate(Job& job, const std::vector<Mount>& mounts, const Moves& aliases);

// Relocates it, and grants it the host's files under `view`. Its home is a folder of links that is made at `home`.
// With `hides_names`, it cannot list a folder that it cannot read.
void confine_by_landlock(Job& job, const std::vector<Mount>& view, const fs::path& home, const Moves& aliases,
                         bool hides_names);

}  // namespace arbor
