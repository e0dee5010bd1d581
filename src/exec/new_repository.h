#pragma once

#include <optional>

#include "base/files.h"
#include "base/text.h"

namespace arbor {

// Whether `folder` is itself the root of a repository that has a commit.
bool has_history(const fs::path& folder);

// Commits `paths` as they are now, and no other change, staged or not. `folder` becomes a repository first, unless it
// is the root of one. Returns the commit, or nothing if they were committed already.
// Throws Error where git refuses, and leaves the repository as it was, or unmade.
std::optional<std::string> commit_paths(const fs::path& folder, const Strings& paths, const std::string& message);

}  // namespace arbor
