#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <tl/expected.hpp>

#include "config/spec.h"
#include "exec/process.h"

namespace arbor {

class ObjectStore;

struct FileChange {
  std::string path;
  std::string mode;  // in the newer tree: "100644", "100755", "120000" (a link), "160000", or "000000" (deleted)
  std::string blob;
  std::string earlier_blob;  // empty unless it was an ordinary file
};

struct Match {
  std::string path;
  int line = 0;
  std::string text;
};

// Path -> new content; nothing for a file that is removed.
using FileContents = std::map<std::string, std::optional<std::string>>;

// The user's repository. It is only read, but for new objects and the branches under arbor/.
// Each call throws a machine Error if git fails, unless it says otherwise.
class Repository {
 public:
  // The repository that holds `folder`. Throws a usage Error if there is none.
  // Its temporary files go with those of `owner`, if that is given.
  explicit Repository(const fs::path& folder, const Repository* owner = nullptr);

  [[nodiscard]] const fs::path& root() const { return m_root; }
  [[nodiscard]] const fs::path& objects() const { return m_objects; }

  // The object that a revision such as "HEAD" or "abc^{tree}" names, if any.
  [[nodiscard]] std::optional<std::string> resolve(const std::string& revision) const;
  // Throws a usage Error if there is no commit yet.
  [[nodiscard]] std::string head() const;
  [[nodiscard]] std::string empty_tree() const;
  [[nodiscard]] bool is_ancestor(const std::string& older, const std::string& newer) const;
  [[nodiscard]] std::string blob(const std::string& id) const;

  [[nodiscard]] Strings uncommitted() const;
  // The files that git tracks, with those of submodules.
  [[nodiscard]] std::set<std::string> indexed() const;
  // Digests that the repository shares with its clones, and with no unrelated one.
  [[nodiscard]] Strings marks() const;
  // Files and whole folders that git does not track.
  [[nodiscard]] Strings untracked(bool ignored) const;
  // Every path of `tree`, as a change from nothing.
  [[nodiscard]] std::vector<FileChange> files(const std::string& tree) const;
  [[nodiscard]] bool is_executable(const std::string& tree, const std::string& path) const;
  [[nodiscard]] std::vector<FileChange> changes(const std::string& from, const std::string& to) const;
  [[nodiscard]] std::string diff(const std::string& from, const std::string& to) const;
  // The text files of `tree` that hold `word` as a whole word.
  [[nodiscard]] Strings mentions(const std::string& tree, const std::string& word) const;
  // The first lines that match a regular expression, in or under `path`; or why the pattern is no good.
  [[nodiscard]] tl::expected<std::vector<Match>, std::string> search(const std::string& tree,
                                                                     const std::string& pattern,
                                                                     const std::string& path, size_t most) const;
  // `tree` with these files. Those in `executables` get that mode.
  [[nodiscard]] std::string with_files(const std::string& tree, const FileContents& files,
                                       const Strings& executables) const;

  // `tree` with another at the top under `name`, or with nothing there if `inner` is empty.
  [[nodiscard]] std::string with_folder(const std::string& tree, const std::string& name,
                                        const std::string& inner) const;
  // Copies `tree` from another repository, unless all of it is here. What is in `shared` need not be copied.
  void take(const Repository& from, const std::string& tree, const std::string& shared = "") const;

  // The tree that `patch` makes of `tree`, or git's reason for refusing it. Its paths start from `folder`.
  [[nodiscard]] tl::expected<std::string, std::string> apply(const std::string& tree, const std::string& patch,
                                                             const std::string& folder = "") const;
  // The tree of what is in `folder` now, committed there or not. It starts from `tree`, and takes new files only where
  // `spec` lets a patch add them. What is in `products` is left as it was.
  // With `left_out`, the folder is the user's: what lies untracked in their tree is taken only if the change needs it.
  [[nodiscard]] std::string snapshot(const fs::path& folder, const std::string& tree, const Spec& spec,
                                     const std::set<std::string>& products = {}, Strings* left_out = nullptr) const;
  void check_out(const std::string& tree, const Strings& paths, const fs::path& folder) const;

  // Gives `folder` a .git of its own at `commit`, so that builds can call git. It finds objects at `objects_path`.
  void lend_history(const fs::path& folder, const std::string& commit, const fs::path& objects_path) const;

  [[nodiscard]] std::string commit(const std::string& tree, const std::string& parent,
                                   const std::string& message) const;
  [[nodiscard]] bool is_checked_out(const std::string& branch) const;
  // The caller holds Arbor's lock, so a lock file on the branch is one that a kill left behind.
  void set_branch(const std::string& branch, const std::string& commit) const;
  void delete_branch(const std::string& branch) const;

 private:
  // What git has said of each path.
  struct Verbatim {
    std::mutex mutex;
    std::map<std::string, bool> paths;
  };

  // The last answer of files().
  struct Listed {
    std::mutex mutex;
    std::string tree;
    std::vector<FileChange> files;
  };

  [[nodiscard]] Finished attempt(const Strings& arguments, const std::string& input = "",
                                 const Environment& extra = {}) const;
  std::string git(const Strings& arguments, const std::string& input = "", const Environment& extra = {}) const;
  [[nodiscard]] std::optional<std::string> apply_to_named_files(const std::string& tree, const Strings& arguments,
                                                                const std::string& patch,
                                                                const std::string& folder) const;
  // Gets all that a partial clone lacks of `tree` at once, where git would fetch file by file.
  void fetch_missing(const std::string& tree) const;
  // Whether no attribute or setting makes the file in a checkout differ from its blob.
  [[nodiscard]] bool is_verbatim(const std::string& tree, const std::string& path) const;
  [[nodiscard]] bool overwrite(const std::string& tree, const std::string& path, const fs::path& folder) const;
  // Variables that give git an index of Arbor's own, which holds `tree`, or nothing if that is empty.
  [[nodiscard]] Environment private_index(const std::string& tree) const;

  fs::path m_root, m_owner_root, m_git_folder, m_common_folder, m_objects;
  Environment m_environment;
  std::shared_ptr<ObjectStore> m_store;
  std::shared_ptr<Verbatim> m_verbatim = std::make_shared<Verbatim>();
  std::shared_ptr<Listed> m_listing = std::make_shared<Listed>();
};

// Makes the folder for Arbor's state, which ignores itself and is private, and returns it.
fs::path make_state_folder(const fs::path& root);

}  // namespace arbor
