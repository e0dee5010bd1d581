#pragma once

#include "campaign/project.h"
#include "store/records.h"

// What keeps campaigns apart. A campaign belongs to one configuration file in one worktree, and has a folder and a
// branch that no other has.
namespace arbor {

// Nothing if there is no campaign in `folder`, or it is damaged.
std::optional<Header> header_in(const fs::path& folder);

// The file's name without its ending, as a branch's name can hold it; "best" for arbor.toml.
std::string usual_name(const fs::path& config);

// The name of the folder of the campaign of `config`, which is a path from the repository's root or an absolute one.
std::string campaign_name(const Repository& repository, const fs::path& config);

// Keeps other worktrees from choosing a branch until the result is destroyed.
[[nodiscard]] Descriptor hold_branches(const Repository& repository);

// Whether another campaign, in any worktree of the repository, publishes to `branch`.
bool is_anothers(const std::string& branch, const Project& project);

// The branch that `header` names, unless another campaign has a better right to it; or else a free one.
std::string branch_for(const Header& header, const Project& project, const Spec& spec);

// Where the repository was when the campaign last ran. It differs from the root after a move or in a copy.
fs::path last_place(const Project& project);
void record_place(const Project& project);
// Whether the campaign was copied with its repository, and the original is still in its place.
bool is_copy(const Project& project);

}  // namespace arbor
