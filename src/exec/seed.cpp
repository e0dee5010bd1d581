// How the first checkout is filled, from git and from what lies beside its files in the user's tree.

#include <fmt/core.h>
#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "exec/checkouts.h"
#include "exec/compilers.h"
#include "exec/home_view.h"
#include "exec/installed.h"
#include "exec/mentions.h"
#include "exec/mirror.h"
#include "exec/private_files.h"

namespace arbor {
namespace {

constexpr uintmax_t k_too_large_to_copy = 256'000'000;
constexpr uintmax_t k_most_copied_data = 16'000'000;
constexpr uintmax_t k_least_lent = 1'000'000;  // of a single file, as each takes a mount
constexpr std::string_view k_nul_separator("\0", 1);

bool is_there(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

bool may_be_compiled(const fs::path& path) {
  static const RE2 name(R"(.*\.(o|a|so|rlib|rmeta|gch|pch))");
  return is_program(path) || RE2::FullMatch(path.filename().string(), name);
}

// A nested repository's own. A submodule has only a file there, which points into its parent's.
void copy_git_folder(const fs::path& from, const fs::path& to) {
  if (fs::is_directory(from)) return copy_tree(from, to);
  const std::string pointer = small_text(from);
  const fs::path folder = from.parent_path() / trim(std::string_view(pointer).substr(pointer.find(':') + 1));
  if (pointer.empty() || !is_there(folder / "config")) return;
  copy_tree(fs::canonical(folder), to);
  write_file(to / "config", replace_all(read_file(to / "config"), "\tworktree =", "\t# worktree ="));
}

// The size of the data that a Git LFS pointer stands for; nothing for any other file.
std::optional<uintmax_t> size_behind(const fs::path& pointer) {
  static const RE2 form(R"((?s)version https://git-lfs\S+\s.*\nsize (\d+)\s*)");
  uint64_t size = 0;
  return RE2::FullMatch(small_text(pointer, 1024), form, &size) ? std::optional(size) : std::nullopt;
}

}  // namespace

bool is_installed_packages(const fs::path& folder) {
  return is_there(folder / "pyvenv.cfg") || is_there(folder / "conda-meta") ||
         (folder.filename() == "node_modules" && is_there(folder / "."));
}

bool is_in_build_folder(const fs::path& top, const fs::path& path) {
  for (fs::path folder = path.parent_path(); !folder.empty(); folder = folder.parent_path()) {
    for (const char* mark : {"CMakeCache.txt", "build.ninja", ".rustc_info.json"}) {
      if (is_there(top / folder / mark)) return true;
    }
  }
  return false;
}

bool is_better_mounted(const fs::path& path) {
  std::error_code unreadable;
  const auto status = fs::symlink_status(path, unreadable);
  if (fs::is_directory(status)) return is_installed_packages(path);
  return fs::is_regular_file(status) && fs::file_size(path) >= k_too_large_to_copy && !may_be_compiled(path);
}

void Checkouts::lend(const std::string& path, const fs::path& sources) {
  m_untracked.borrowed.push_back(path);
  const fs::path to = sources / path;
  fs::create_directories(to.parent_path());
  remove_tree(to);
  if (!m_sandbox.has_mounts()) return fs::create_symlink(origin(path), to);
  // Something for the mount to land on.
  fs::is_directory(origin(path)) ? void(fs::create_directories(to)) : write_file(to, "");
}

void Checkouts::gather(const std::string& path, const fs::path& sources, Strings& files) {
  const fs::path from = origin(path);
  const fs::path to = sources / path;
  const auto holds_it = [&](const std::string& borrowed) { return is_within(path, borrowed); };
  if (from.filename() == "__pycache__" || access(from.parent_path().c_str(), X_OK) != 0 ||
      std::ranges::any_of(borrowed(), holds_it))
    return;
  if (from.filename() == ".git") return copy_git_folder(from, to);
  // git may list a virtual environment by its parts.
  fs::path part;
  for (const fs::path& name : m_sandbox.confines() ? fs::path(path) : fs::path()) {
    if (is_installed_packages(origin(part /= name)) && !fs::is_symlink(origin(part)) &&
        (part == path || is_there(origin(part) / "pyvenv.cfg")))
      return lend(part, sources);
  }
  // Meson's folders hold full paths in a form that cannot be changed, so its build would go back to the user's sources.
  const auto is_mesons = [&](const fs::path& folder) { return is_there(folder / "meson-private"); };
  if (!m_sandbox.has_mounts() && (is_mesons(from) || is_mesons(from.parent_path()))) return;
  if (!fs::is_directory(fs::symlink_status(from))) return files.push_back(path);
  fs::create_directories(to);
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(from, unreadable))
    gather(fs::path(path) / entry.path().filename(), sources, files);
}

// The smallest files are copied, so that they stay as they were measured. The rest of the data is shared. `entries` are
// the files and whole folders that git names.
void Checkouts::bring(const Strings& entries, const Checkout& seed, Strings& warnings) {
  const fs::path sources = seed.sources().top();
  const fs::path data = seed.sources().folders[0];
  std::multimap<uintmax_t, std::string> by_size;
  for (const std::string& path : m_untracked.files) {
    const fs::path from = origin(path);
    const bool is_data = fs::is_regular_file(fs::symlink_status(from)) && access(from.c_str(), R_OK) == 0 &&
                         !may_be_compiled(from) && !is_c_family(from) && !is_in_build_folder(m_repository.root(), path);
    by_size.emplace(is_data ? fs::file_size(from) : 0, path);
  }
  const std::set<fs::path> listed(entries.begin(), entries.end());
  std::set<std::string> unlinkable;
  uintmax_t bytes = 0;
  for (const auto& [size, path] : by_size) {
    const fs::path from = origin(path);
    const fs::path to = sources / path;
    fs::create_directories(to.parent_path());
    // With no sandbox, nothing would keep a command from writing to the user's own.
    if ((bytes += size) > k_most_copied_data && m_sandbox.confines()) {
      fs::create_directories((data / path).parent_path());
      if (link(from.c_str(), (data / path).c_str()) == 0) continue;
      // It is another user's, or on another disk.
      fs::path entry = path;
      while (!listed.contains(entry) && entry.has_parent_path()) entry = entry.parent_path();
      if (listed.contains(entry) && (size >= k_least_lent || entry != path)) {
        unlinkable.insert(entry);
        continue;
      }
    }
    copy_tree(from, to);
    if (is_c_family(to)) touch(to);  // so that the first build compiles it, and flags are known to reach it
  }
  for (const std::string& entry : unlinkable) {
    remove_tree(data / entry);
    std::erase_if(m_untracked.files,
                  [&](const std::string& path) { return path == entry || path.starts_with(entry + "/"); });
    lend(entry, sources);
  }
  if (!unlinkable.empty() && !m_sandbox.has_mounts()) {
    warnings.push_back(
        fmt::format("commands see {} as a symbolic link to your read-only data, which cannot be hard-linked. "
                    "A tool such as find or tar must be told to follow it",
                    excerpt(join({unlinkable.begin(), unlinkable.end()}, ", "))));
  }
  for (const fs::path path : m_untracked.files) {
    if (path.filename() != "CMakeCache.txt" || !is_there(sources / path)) continue;
    if (!m_sandbox.has_mounts()) move_cmake_folders((sources / path).parent_path(), m_repository.root(), root());
    redirect_cmake((sources / path).parent_path(), m_folder / "bin", inside(m_folder / "bin"));
  }
}

void Checkouts::bring_submodule(const std::string& path, const fs::path& sources) {
  Strings files;
  gather(path, sources, files);
  const std::set<std::string> tracked = Repository(origin(path), &m_repository).indexed();
  for (const std::string& file : files) {
    if (tracked.contains(file.substr(path.size() + 1))) {
      copy_tree(origin(file), sources / file);
      if (is_c_family(file)) touch(sources / file);
    } else {
      m_untracked.files.push_back(file);
    }
  }
}

void Checkouts::replace_lfs_pointers(const Strings& tracked, const fs::path& sources, const Spec& spec) const {
  const auto uses_lfs = [&](const std::string& path) {
    return path.ends_with(".gitattributes") && contains(small_text(sources / path), "filter=lfs");
  };
  if (std::ranges::none_of(tracked, uses_lfs)) return;
  std::optional<Mentions> mentions;
  for (const std::string& path : tracked) {
    const auto size = size_behind(sources / path);
    if (!size) continue;
    if (std::error_code absent; fs::file_size(origin(path), absent) == *size && !size_behind(origin(path))) {
      copy_tree(origin(path), sources / path);
      continue;
    }
    if (!mentions) mentions.emplace(spec, sources, tracked);
    if (mentions->reaches(path)) {
      throw Error(Fault::usage,
                  "{} is a Git LFS pointer, which would be measured in place of its data. Run `git lfs install && git "
                  "lfs pull`, and try again",
                  excerpt(path));
    }
  }
}

Strings Checkouts::fill(const Checkout& seed, const BaseRevision& revision, const Spec& spec) {
  m_unsaved.clear();
  m_live.clear();
  remove_tree(seed.folder);
  if (seed.folder.filename() == k_seed) fs::remove(m_folder / "made-by-setup");
  const fs::path sources = seed.sources().top();
  m_untracked = {};
  Strings warnings;
  Strings tracked;
  const Strings entries = untracked_in_all(m_repository, m_roots);
  for (const std::string& path : entries) gather(path, sources, m_untracked.files);
  for (const FileChange& file : m_repository.files(revision.tree)) {
    if (file.mode != "160000") {
      tracked.push_back(file.path);
    } else if (!is_there(origin(file.path) / ".git")) {
      warnings.push_back(
          fmt::format("the submodule {} is not checked out; if the build needs it, run `git submodule "
                      "update --init --recursive`, and start any campaign again with `arbor run --fresh`",
                      file.path));
    } else {
      bring_submodule(file.path, sources);
    }
  }
  const std::set<std::string> in_tree(tracked.begin(), tracked.end());
  std::erase_if(m_untracked.files, [&](const std::string& path) {
    return std::ranges::any_of(borrowed(), [&](const std::string& lent) { return path.starts_with(lent + "/"); }) ||
           in_tree.contains(path) || is_among(path, revision.left_out) || is_in_package(path);
  });
  bring(entries, seed, warnings);
  // Last, so that sources are newer than anything that the user built from other versions of them.
  m_repository.check_out(revision.tree, tracked, sources);
  replace_lfs_pointers(tracked, sources, spec);
  m_repository.lend_history(sources, revision.commit, inside(m_repository.objects()));
  for (const SourceRoot& other : m_roots) fs::create_directories(sources / other.folder());
  for (const SourceRoot& package : packages_among(m_roots)) {
    for (const std::string& inner : InstalledFiles(package).borrowed) lend(fs::path(package.folder()) / inner, sources);
  }
  for (const SourceRoot& other : repositories_among(m_roots))
    open_root(other, m_repository)
        .lend_history(sources / other.folder(), revision.roots.at(other.name).base, lent_objects(other));
  write_file(m_folder / "untracked", join(m_untracked.files, k_nul_separator));
  write_file(m_folder / "borrowed", join(m_untracked.borrowed, "\n"));
  find_caches();
  return warnings;
}

std::optional<Untracked> untracked_in_checkouts(const fs::path& folder) {
  if (!is_there(folder / "untracked") || !is_there(folder / "borrowed")) return std::nullopt;
  const auto list = [&](const char* name, std::string_view separator = k_nul_separator) {
    const std::string text = read_file(folder / name);
    const auto paths = split(text, separator);
    return Strings(paths.begin(), paths.end());
  };
  return Untracked{list("untracked"), list("borrowed", "\n")};
}

}  // namespace arbor
