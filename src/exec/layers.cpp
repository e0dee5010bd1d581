#include "exec/layers.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <memory>

#include "base/error.h"
#include "exec/mirror.h"

namespace arbor {
namespace {

constexpr const char* k_opaque = "user.overlay.opaque";

bool is_opaque(const std::string& folder) {
  char value = 0;
  return lgetxattr(folder.c_str(), k_opaque, &value, 1) == 1 && value == 'y';
}

void list_into(Listing& listing, const Shown& shown, const std::string& path, bool as_removed) {
  if (shown && !shown.is_folder()) listing.emplace(path, as_removed ? FileState() : shown.state);
  for (const std::string& name : shown.names())
    list_into(listing, shown.child(name), path.empty() ? name : fmt::format("{}/{}", path, name), as_removed);
}

// `own` is the top's, and `below` what the other layers have there.
void list_changes(Listing& listing, const Shown& own, const Shown& below, const std::string& path) {
  if (own && !own.is_folder() && !is_mark_of_removal(own.state)) listing.emplace(path, own.state);
  for (const std::string& name : own.names())
    list_changes(listing, own.child(name), below.child(name), path.empty() ? name : fmt::format("{}/{}", path, name));
  if (own && (!own.is_folder() || !below.is_folder() || is_opaque(own.paths[0]))) list_into(listing, below, path, true);
}

Shown root_of(const std::vector<fs::path>& folders) {
  Shown root;
  for (auto folder = folders.rbegin(); folder != folders.rend(); ++folder) {
    if (const auto state = state_of(*folder)) {
      if (!root) root.state = *state;
      root.paths.push_back(*folder);
    }
  }
  return root;
}

}  // namespace

std::optional<FileState> state_of(const std::string& path, int folder) {
  constexpr int64_t k_billion = 1'000'000'000;
  struct stat facts {};
  if (fstatat(folder, path.c_str(), &facts, AT_SYMLINK_NOFOLLOW) != 0) return std::nullopt;
  return FileState{facts.st_mode, facts.st_size, facts.st_mtim.tv_sec * k_billion + facts.st_mtim.tv_nsec,
                   facts.st_ctim.tv_sec * k_billion + facts.st_ctim.tv_nsec, facts.st_ino};
}

Listing list_files(const fs::path& folder) {
  Listing listing;
  if (const Shown root = Shown::of(folder / "", true); root.is_folder()) list_into(listing, root, "", false);
  return listing;
}

bool is_mark_of_removal(const FileState& state) {
  return S_ISCHR(state.mode) || state.mode == S_IFIFO;
}

// A container's own overlay refuses the kernel's mark. Nothing is mounted there, so another will do.
void mark_as_removed(const std::string& path) {
  if (mknod(path.c_str(), S_IFCHR, 0) != 0 && mkfifo(path.c_str(), 0) != 0) throw system_error("write " + path);
}

void copy_opacity(const std::string& from, const std::string& to) {
  is_opaque(from) ? setxattr(to.c_str(), k_opaque, "y", 1, 0) : removexattr(to.c_str(), k_opaque);
}

Shown Shown::of(const std::string& path, bool shows_marks) {
  const auto state = state_of(path);
  return state ? Shown{{path}, *state, shows_marks} : Shown();
}

bool Shown::is_folder() const {
  return S_ISDIR(state.mode);
}

Shown Shown::child(const std::string& name) const {
  Shown found{.shows_marks = shows_marks};
  for (size_t i = 0; is_folder() && i < paths.size(); ++i) {
    std::string path = paths[i] + "/" + name;
    const auto facts = state_of(path);
    if (!facts) continue;
    if (!S_ISDIR(facts->mode) && (found || (!shows_marks && is_mark_of_removal(*facts)))) break;
    if (!found) found.state = *facts;
    found.paths.push_back(std::move(path));
    if (!found.is_folder() || (i + 1 < paths.size() && is_opaque(found.paths.back()))) break;
  }
  return found;
}

Strings Shown::names() const {
  Strings names;
  for (size_t i = 0; is_folder() && i < paths.size(); ++i) {
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(paths[i].c_str()), closedir);
    while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
      if (const std::string_view name = entry->d_name; name != "." && name != "..") names.emplace_back(name);
    }
  }
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

Shown Layers::at(const fs::path& path) const {
  Shown shown = root_of(folders);
  for (const fs::path& name : path.lexically_normal()) {
    if (name == ".." || name == "/") return {};
    if (name != "." && !name.empty()) shown = shown.child(name);
  }
  return shown;
}

fs::path Layers::find(const fs::path& path) const {
  const Shown shown = at(path);
  return shown ? shown.paths[0] : "";
}

Shown Layers::beneath(const fs::path& path) const {
  Shown parent = at(path.parent_path());
  if (parent && is_within(parent.paths[0], top())) parent.paths.erase(parent.paths.begin());
  return parent.child(path.filename());
}

Listing Layers::changes() const {
  Listing listing;
  list_changes(listing, Shown::of(top(), true), root_of({folders.begin(), folders.end() - 1}), "");
  return listing;
}

void Layers::make_folder(const fs::path& path) const {
  if (path.empty()) return void(fs::create_directories(top()));
  make_folder(path.parent_path());
  const bool is_there = at(path).is_folder();
  if (!is_there) remove_tree(top() / path);
  fs::create_directory(top() / path);
  // What was removed with an earlier folder of this name must not come back.
  for (const std::string& name : is_there ? Strings() : beneath(path).names()) mark_as_removed(top() / path / name);
}

fs::path Layers::make_way(const fs::path& path) const {
  make_folder(path.parent_path());
  remove_tree(top() / path);
  return top() / path;
}

void Layers::remove(const fs::path& path) const {
  if (!path.has_filename() || !at(path)) return;
  const fs::path own = make_way(path.lexically_normal());
  if (beneath(path.lexically_normal())) mark_as_removed(own);
}

void Layers::touch(const fs::path& path) const {
  const Shown shown = at(path);
  if (!shown || shown.is_folder()) return;
  if (!is_within(shown.paths[0], top())) copy_tree(shown.paths[0], make_way(path.lexically_normal()));
  arbor::touch(top() / path);
}

}  // namespace arbor
