#include "exec/mirror.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <optional>
#include <set>

#include "base/error.h"
#include "base/interrupt.h"

namespace arbor {
namespace {

constexpr int64_t k_nanoseconds = 1'000'000'000;

std::optional<FileState> state_of(const fs::path& path) {
  struct stat facts {};
  if (lstat(path.c_str(), &facts) != 0) return std::nullopt;
  return FileState{facts.st_mode, facts.st_size, facts.st_mtim.tv_sec * k_nanoseconds + facts.st_mtim.tv_nsec,
                   facts.st_ctim.tv_sec * k_nanoseconds + facts.st_ctim.tv_nsec};
}

std::set<std::string> names_in(const fs::path& folder) {
  std::set<std::string> names;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(folder, unreadable)) names.insert(entry.path().filename());
  return names;
}

void list_into(Listing& listing, const fs::path& folder, const std::string& prefix) {
  for (const std::string& name : names_in(folder)) {
    const auto state = state_of(folder / name);
    if (state && S_ISDIR(state->mode)) {
      list_into(listing, folder / name, prefix + name + "/");
    } else if (state) {
      listing.emplace(prefix + name, *state);
    }
  }
}

void copy_bytes(const fs::path& from, const fs::path& to, uint32_t mode) {
  const Descriptor source(open(from.c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
  if (!source) return;  // what the user cannot read, no command of theirs can need
  const Descriptor target(open(to.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!target || fchmod(target.get(), mode & 0777) != 0) throw system_error("write " + to.string());
  if (ioctl(target.get(), FICLONE, source.get()) == 0) return;
  while (const ssize_t count = sendfile(target.get(), source.get(), nullptr, 1 << 26)) {
    if (count < 0) throw system_error("write " + to.string());
    stop_if_interrupted();
  }
}

void set_modified(const fs::path& path, int64_t moment) {
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {moment / k_nanoseconds, moment % k_nanoseconds}}};
  utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
}

// An overlay marks a folder that was emptied and made again, so that the layers below do not show through.
void copy_opacity(const fs::path& from, const fs::path& to) {
  constexpr const char* k_name = "user.overlay.opaque";
  char value = 0;
  if (getxattr(from.c_str(), k_name, &value, 1) == 1) {
    setxattr(to.c_str(), k_name, &value, 1, 0);
  } else {
    removexattr(to.c_str(), k_name);
  }
}

void sync(const fs::path& from, const fs::path& to, int64_t last_sync) {
  stop_if_interrupted();
  const auto source = state_of(from);
  const auto target = state_of(to);
  if (source && S_ISDIR(source->mode)) {
    if (target && !S_ISDIR(target->mode)) fs::remove(to);
    fs::create_directories(to);
    fs::permissions(to, fs::perms::owner_all, fs::perm_options::add);
    copy_opacity(from, to);
    std::set<std::string> names = names_in(from);
    names.merge(names_in(to));
    for (const std::string& name : names) sync(from / name, to / name, last_sync);
    set_modified(to, source->modified);
    return;
  }
  if (source && target && source->mode == target->mode && source->size == target->size &&
      source->modified == target->modified && target->changed < last_sync) {
    return;
  }
  if (target) remove_tree(to);
  if (!source) return;
  if (S_ISREG(source->mode)) copy_bytes(from, to, source->mode);
  if (S_ISLNK(source->mode)) fs::copy_symlink(from, to);
  if (S_ISCHR(source->mode)) mknod(to.c_str(), S_IFCHR, 0);  // an overlay's mark for a deleted file
  set_modified(to, source->modified);
}

}  // namespace

Listing list_files(const fs::path& folder) {
  Listing listing;
  list_into(listing, folder, "");
  return listing;
}

void copy_tree(const fs::path& from, const fs::path& to) {
  fs::create_directories(to.parent_path());
  sync(from, to, 0);
}

void mirror(const fs::path& from, const fs::path& to) {
  const fs::path stamp = to.string() + ".synced";
  const int64_t last_sync = state_of(stamp).value_or(FileState{}).changed;
  fs::create_directories(from);
  sync(from, to, last_sync);
  write_file(stamp, "");
}

bool same_content(const fs::path& a, const fs::path& b) {
  const auto first = state_of(a);
  const auto second = state_of(b);
  if (!first || !second || first->size != second->size || (first->mode & S_IFMT) != (second->mode & S_IFMT))
    return false;
  if (S_ISLNK(first->mode)) return fs::read_symlink(a) == fs::read_symlink(b);
  if (!S_ISREG(first->mode)) return false;
  const Descriptor one(open(a.c_str(), O_RDONLY | O_CLOEXEC));
  const Descriptor other(open(b.c_str(), O_RDONLY | O_CLOEXEC));
  while (one && other) {
    const std::string piece = read_all(one, 0);
    if (piece != read_all(other, 0)) break;
    if (piece.empty()) return true;
  }
  return false;
}

fs::path path_inside(const fs::path& folder, const std::string& relative) {
  const fs::path path = (folder / relative).lexically_normal();
  std::error_code failed;
  const bool direct = fs::weakly_canonical(path.parent_path(), failed) == path.parent_path();
  return direct && is_within(path.parent_path(), folder) ? path : fs::path();
}

void touch(const fs::path& path) {
  utimensat(AT_FDCWD, path.c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
}

}  // namespace arbor
