#pragma once

#include <deque>
#include <mutex>

#include "exec/git.h"
#include "exec/git_command.h"

namespace arbor {

// A repository's objects, read and written by git's batch commands. A candidate takes some thirty such steps, and
// starting git for each would cost several times all the rest. Any thread may call it.
// Where a tree is asked for, a commit will do. One that is not there is a machine Error, unless it says otherwise.
class ObjectStore {
 public:
  struct Entry {
    std::string mode, id;

    [[nodiscard]] bool is_file() const { return mode.starts_with("100"); }
  };

  ObjectStore(const fs::path& root, const Environment& environment);

  // Empty if the tree or the path is not there.
  [[nodiscard]] Entry entry(const std::string& tree, const std::string& path);
  // `name` is an id, or TREE:PATH.
  [[nodiscard]] std::string blob(const std::string& name);
  [[nodiscard]] std::string empty_tree();
  [[nodiscard]] std::vector<FileChange> changes(const std::string& from, const std::string& to);
  [[nodiscard]] std::string diff(const std::string& from, const std::string& to);
  // The tree that `patch` makes of `tree`, if diff() has lately made that patch. git has no batch command to apply one.
  [[nodiscard]] std::optional<std::string> known_result(const std::string& tree, const std::string& patch);

  // Returns its id.
  [[nodiscard]] std::string write_blob(std::string_view content);
  // `tree` with `file` in place of the one that is at `path`.
  [[nodiscard]] std::string with_replaced(const std::string& tree, const std::string& path, const Entry& file);

 private:
  struct Object {
    std::string id, type, content;
  };
  struct Diff {
    std::string from, patch, to;
  };

  std::string ask_cached(GitBatch& batch, const std::string& request, bool (*is_whole)(std::string_view));
  Object read(const std::string& name);
  std::map<std::string, Entry> list(const std::string& tree);
  std::string compare(GitBatch& diff_tree, const std::string& from, const std::string& to);

  std::recursive_mutex m_mutex;
  Descriptor m_new_blob;
  GitBatch m_cat_file, m_hash_object, m_mktree, m_diff_names, m_diff_patches;
  std::string m_empty_tree;
  std::map<std::pair<const GitBatch*, std::string>, std::string> m_answers;
  std::deque<Diff> m_latest_diffs;
};

}  // namespace arbor
