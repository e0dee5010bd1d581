#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "exec/git.h"

struct git_repository;

namespace arbor {

// A repository's objects, read and written within this process. A candidate takes some thirty such steps, and starting
// git for each would cost more than all the rest. It takes only the plain cases: nothing means "ask git", which then
// also gives the reason for a failure. Any thread may call it.
class ObjectStore {
 public:
  explicit ObjectStore(fs::path objects) : m_objects(std::move(objects)) {}

  // `name` is a full id, or TREE:PATH.
  [[nodiscard]] std::optional<std::string> find(const std::string& name);
  [[nodiscard]] std::optional<std::string> blob(const std::string& name);
  // Of an ordinary file.
  [[nodiscard]] std::optional<std::string> file_mode(const std::string& tree, const std::string& path);
  // An empty `from` is the empty tree.
  [[nodiscard]] std::optional<std::vector<FileChange>> changes(const std::string& from, const std::string& to);
  // Where only the content of text files with plain names differs.
  [[nodiscard]] std::optional<std::string> diff(const std::string& from, const std::string& to);
  // Where `patch` is one that diff() has lately made.
  [[nodiscard]] std::optional<std::string> apply(const std::string& tree, const std::string& patch);
  // Where each file is there already, and stays.
  [[nodiscard]] std::optional<std::string> with_files(const std::string& tree, const FileContents& files,
                                                      const Strings& executables);

 private:
  struct Step {
    std::string from, patch, to;
  };

  git_repository* handle();

  fs::path m_objects;
  std::recursive_mutex m_mutex;
  std::optional<std::shared_ptr<git_repository>> m_handle;  // null if the library cannot open it
  std::deque<Step> m_steps;
};

}  // namespace arbor
