#include "exec/object_store.h"

#include <fmt/core.h>
#include <git2.h>
#include <re2/re2.h>

#include <algorithm>

namespace arbor {
namespace {

constexpr size_t k_steps_remembered = 32;
constexpr size_t k_longest_remembered = 200'000;

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// What `make` puts into its first argument; null if it fails.
template <typename T, typename Make, typename... Arguments>
Owned<T> made(void (*release)(T*), Make make, Arguments... arguments) {
  T* value = nullptr;
  return {make(&value, arguments...) == 0 ? value : nullptr, release};
}

// Nothing for SHA-256, which the library does not know.
std::optional<git_oid> id_of(std::string_view text) {
  git_oid id;
  if (text.size() != GIT_OID_HEXSZ || git_oid_fromstrn(&id, text.data(), text.size()) != 0) return std::nullopt;
  return id;
}

std::string text_of(const git_oid& id) {
  return git_oid_tostr_s(&id);
}

Owned<git_tree> tree_named(git_repository* repository, std::string_view name) {
  const auto id = repository == nullptr ? std::nullopt : id_of(name);
  return id ? made(git_tree_free, git_tree_lookup, repository, &*id) : Owned<git_tree>(nullptr, git_tree_free);
}

struct Entry {
  int mode = 0;
  std::string id;

  [[nodiscard]] bool is_folder() const { return mode == GIT_FILEMODE_TREE; }
  [[nodiscard]] bool is_file() const { return mode == GIT_FILEMODE_BLOB || mode == GIT_FILEMODE_BLOB_EXECUTABLE; }
  bool operator==(const Entry&) const = default;
};

// Adds what differs between two trees, either of which may be absent, in git's order. False if one cannot be read.
bool compare(git_repository* repository, const std::string& from, const std::string& to, const std::string& prefix,
             std::vector<FileChange>& changes) {
  // A folder's name ends in a slash, which is how git sorts it.
  std::map<std::string, std::array<Entry, 2>> entries;
  for (const size_t side : {0, 1}) {
    const std::string& name = side == 0 ? from : to;
    if (name.empty()) continue;
    const auto tree = tree_named(repository, name);
    if (!tree) return false;
    for (size_t i = 0; i < git_tree_entrycount(tree.get()); ++i) {
      const git_tree_entry* listed = git_tree_entry_byindex(tree.get(), i);
      const Entry entry{git_tree_entry_filemode(listed), text_of(*git_tree_entry_id(listed))};
      entries[prefix + git_tree_entry_name(listed) + (entry.is_folder() ? "/" : "")].at(side) = entry;
    }
  }
  for (const auto& [path, sides] : entries) {
    const auto& [before, after] = sides;
    if (before == after) continue;
    if (!path.ends_with('/')) {
      changes.push_back({path, fmt::format("{:06o}", after.mode),
                         after.id.empty() ? std::string(GIT_OID_HEXSZ, '0') : after.id,
                         before.is_file() ? before.id : ""});
    } else if (std::ranges::count(path, '/') > 200 || !compare(repository, before.id, after.id, path, changes)) {
      return false;
    }
  }
  return true;
}

std::optional<Entry> entry_at(git_repository* repository, const std::string& tree, const std::string& path) {
  const auto root = tree_named(repository, tree);
  if (!root) return std::nullopt;
  const auto entry = made(git_tree_entry_free, git_tree_entry_bypath, root.get(), path.c_str());
  if (!entry) return std::nullopt;
  return Entry{git_tree_entry_filemode(entry.get()), text_of(*git_tree_entry_id(entry.get()))};
}

std::optional<std::string> hunks_between(const std::string& before, const std::string& after) {
  if (before.find('\0') != std::string::npos || after.find('\0') != std::string::npos) return std::nullopt;
  git_diff_options options;
  git_diff_options_init(&options, GIT_DIFF_OPTIONS_VERSION);
  options.flags = GIT_DIFF_FORCE_TEXT | GIT_DIFF_INDENT_HEURISTIC;
  const auto add_head = [](const git_diff_delta*, const git_diff_hunk* hunk, void* text) {
    static_cast<std::string*>(text)->append(hunk->header, hunk->header_len);
    return 0;
  };
  const auto add_line = [](const git_diff_delta*, const git_diff_hunk*, const git_diff_line* line, void* text) {
    // The other kinds are the note on a missing line end.
    if (contains(" +-", std::string_view(&line->origin, 1))) static_cast<std::string*>(text)->push_back(line->origin);
    static_cast<std::string*>(text)->append(line->content, line->content_len);
    return 0;
  };
  std::string text;
  const int failed = git_diff_buffers(before.data(), before.size(), nullptr, after.data(), after.size(), nullptr,
                                      &options, nullptr, nullptr, add_head, add_line, &text);
  return failed != 0 ? std::nullopt : std::optional(text);
}

}  // namespace

// Only the objects are opened, so the repository's settings and its owner do not matter.
git_repository* ObjectStore::handle() {
  static const bool is_ready = git_libgit2_init() > 0 && git_libgit2_opts(GIT_OPT_ENABLE_CACHING, 0) == 0 &&
                               git_libgit2_opts(GIT_OPT_SET_MWINDOW_SIZE, size_t{1} << 20) == 0 &&
                               git_libgit2_opts(GIT_OPT_SET_MWINDOW_MAPPED_LIMIT, size_t{16} << 20) == 0;
  if (m_handle) return m_handle->get();
  m_handle = nullptr;
  if (const auto objects =
          is_ready ? made(git_odb_free, git_odb_open, m_objects.c_str()) : Owned<git_odb>(nullptr, git_odb_free))
    m_handle = made(git_repository_free, git_repository_wrap_odb, objects.get());
  return m_handle->get();
}

std::optional<std::string> ObjectStore::find(const std::string& name) {
  const size_t colon = name.find(':');
  if (colon == std::string::npos || !id_of(name.substr(0, colon))) return std::nullopt;
  const std::lock_guard lock(m_mutex);
  const auto entry = entry_at(handle(), name.substr(0, colon), name.substr(colon + 1));
  return entry ? std::optional(entry->id) : std::nullopt;
}

std::optional<std::string> ObjectStore::blob(const std::string& name) {
  const std::lock_guard lock(m_mutex);
  const auto id = id_of(find(name).value_or(name));
  if (!id || handle() == nullptr) return std::nullopt;
  const auto found = made(git_blob_free, git_blob_lookup, handle(), &*id);
  if (!found) return std::nullopt;
  return std::string(static_cast<const char*>(git_blob_rawcontent(found.get())), git_blob_rawsize(found.get()));
}

std::optional<std::string> ObjectStore::file_mode(const std::string& tree, const std::string& path) {
  const std::lock_guard lock(m_mutex);
  const Entry entry = entry_at(handle(), tree, path).value_or(Entry{});
  return entry.is_file() ? std::optional(fmt::format("{:o}", entry.mode)) : std::nullopt;
}

std::optional<std::vector<FileChange>> ObjectStore::changes(const std::string& from, const std::string& to) {
  const std::lock_guard lock(m_mutex);
  std::vector<FileChange> found;
  return compare(handle(), from, to, "", found) ? std::optional(found) : std::nullopt;
}

std::optional<std::string> ObjectStore::diff(const std::string& from, const std::string& to) {
  static const RE2 plain_name(R"([\w./+@-]+)");
  const std::lock_guard lock(m_mutex);
  const auto changed = changes(from, to);
  if (!changed) return std::nullopt;
  std::string patch;
  for (const FileChange& change : *changed) {
    if (file_mode(from, change.path) != change.mode || !RE2::FullMatch(change.path, plain_name)) return std::nullopt;
    const auto before = blob(change.earlier_blob);
    const auto after = blob(change.blob);
    const auto hunks = before && after ? hunks_between(*before, *after) : std::nullopt;
    if (!hunks) return std::nullopt;
    patch += fmt::format("diff --git a/{0} b/{0}\nindex {1}..{2} {3}\n--- a/{0}\n+++ b/{0}\n{4}", change.path,
                         change.earlier_blob, change.blob, change.mode, *hunks);
  }
  if (!patch.empty() && patch.size() <= k_longest_remembered) m_steps.push_back({from, patch, to});
  if (m_steps.size() > k_steps_remembered) m_steps.pop_front();
  return patch;
}

std::optional<std::string> ObjectStore::apply(const std::string& tree, const std::string& patch) {
  const std::lock_guard lock(m_mutex);
  const auto step =
      std::ranges::find_if(m_steps, [&](const Step& one) { return one.from == tree && one.patch == patch; });
  // git may have collected the tree since.
  return step != m_steps.end() && tree_named(handle(), step->to) ? std::optional(step->to) : std::nullopt;
}

std::optional<std::string> ObjectStore::with_files(const std::string& tree, const FileContents& files,
                                                   const Strings& executables) {
  const std::lock_guard lock(m_mutex);
  const auto root = tree_named(handle(), tree);
  // In a repository that a group shares, only git knows the permissions to give.
  std::error_code unknown;
  if (!root || (fs::status(m_objects, unknown).permissions() & fs::perms::set_gid) != fs::perms::none)
    return std::nullopt;
  std::vector<git_tree_update> updates;
  for (const auto& [path, content] : files) {
    git_tree_update update{.action = GIT_TREE_UPDATE_UPSERT,
                           .filemode = is_among(path, executables) ? GIT_FILEMODE_BLOB_EXECUTABLE : GIT_FILEMODE_BLOB,
                           .path = path.c_str()};
    if (!content || !file_mode(tree, path) ||
        git_blob_create_from_buffer(&update.id, handle(), content->data(), content->size()) != 0)
      return std::nullopt;
    updates.push_back(update);
  }
  git_oid updated;
  if (git_tree_create_updated(&updated, handle(), root.get(), updates.size(), updates.data()) != 0) return std::nullopt;
  return text_of(updated);
}

}  // namespace arbor
