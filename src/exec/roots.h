#pragma once

#include "exec/git.h"
#include "store/records.h"

// A stack may span several repositories. Each other one is grafted into the main one's tree, so that one candidate, one
// patch and one gate serve them all.
namespace arbor {

using RootHistories = std::map<std::string, RootHistory>;

// What a campaign starts from.
struct BaseRevision {
  std::string commit;  // of the main repository
  std::string tree;    // that commit's, with the other roots
  RootHistories roots;
  Strings left_out;  // as in Header
};

// Throws a usage Error unless `root` is the top of a repository that has a commit.
Repository open_root(const SourceRoot& root, const Repository& main);

// Brings the roots' commits that `header` names into `main`.
BaseRevision base_revision_of(const Header& header, const Repository& main, const std::vector<SourceRoot>& roots);

// What git does not track in any of them, ignored or not, by its path in the tree.
Strings untracked_in_all(const Repository& main, const std::vector<SourceRoot>& roots);

// The main repository's part of a tree.
std::string without_roots(std::string tree, const Repository& main, const std::vector<SourceRoot>& roots);
// One root's part.
std::string part_of(const std::string& tree, const SourceRoot& root, const Repository& main);

}  // namespace arbor
