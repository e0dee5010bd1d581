#include "exec/mirror.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <future>

#include "base/error.h"
#include "base/interrupt.h"
#include "exec/process.h"

namespace arbor {
namespace {

constexpr int64_t k_nanoseconds = 1'000'000'000;

void copy_bytes(const std::string& from, const std::string& to, uint32_t mode) {
  const Descriptor source(open(from.c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
  if (!source) return;  // what the user cannot read, no command of theirs can need
  const Descriptor target(open(to.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!target || fchmod(target.get(), mode & 0777) != 0) throw system_error("write " + to);
  if (ioctl(target.get(), FICLONE, source.get()) == 0) return;
  while (const ssize_t count = sendfile(target.get(), source.get(), nullptr, 1 << 26)) {
    if (count < 0) throw system_error("write " + to);
    stop_if_interrupted();
  }
}

void set_modified(const std::string& path, int64_t moment) {
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {moment / k_nanoseconds, moment % k_nanoseconds}}};
  utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
}

// Null if all are busy. It is free again when the last copy of the result has gone.
std::shared_ptr<void> spare_core() {
  constexpr int k_most_helpers = 7;
  static std::atomic<int> spare = std::min(available_cores() - 1, k_most_helpers);
  if (--spare >= 0) return {&spare, [](void* /*count*/) { ++spare; }};
  ++spare;
  return nullptr;
}

}  // namespace

bool Sync::is_copy_of(const FileState& source, const FileState& target) const {
  return source.mode == target.mode && source.size == target.size && source.modified == target.modified &&
         (target.changed < last || (!shared.empty() && source.inode == target.inode));
}

void Sync::operator()(const Shown& from, const std::string& to) const {
  stop_if_interrupted();
  const Shown there = Shown::of(to, true);
  if (from.is_folder()) {
    if (there.is_folder() && is_suspect && !is_suspect(to)) return;
    if (there && !there.is_folder()) fs::remove(to);
    if (!there.is_folder()) fs::create_directories(to);
    if (const uint32_t mode = from.state.mode | S_IRWXU; there.state.mode != mode) chmod(to.c_str(), mode);
    if (from.shows_marks) copy_opacity(from.paths[0], to);
    if (on_folder) on_folder(to);
    Strings names;
    std::ranges::set_union(from.names(), there.names(), std::back_inserter(names));
    // Most files are as they should be, and a look from the open folder costs a third of one by the whole path.
    const Descriptor source(open(from.paths[0].c_str(), O_PATH | O_CLOEXEC));
    const Descriptor target(open(to.c_str(), O_PATH | O_CLOEXEC));
    std::erase_if(names, [&](const std::string& name) {
      const auto copy = state_of(name, target.get());
      const auto file = copy && S_ISREG(copy->mode) ? state_of(name, source.get()) : std::nullopt;
      return file && is_copy_of(*file, *copy);
    });
    std::vector<std::future<void>> beside;
    for (const std::string& name : names) {
      Shown child = from.child(name);
      const bool is_work = child.is_folder() && (!is_suspect || is_suspect(fmt::format("{}/{}", to, name)));
      const std::shared_ptr<void> core = is_work && name != names.back() ? spare_core() : nullptr;
      auto task = [this, held = core, child = std::move(child), path = fmt::format("{}/{}", to, name)]() mutable {
        const auto own = std::move(held);
        (*this)(child, path);
      };
      core ? beside.push_back(std::async(std::move(task))) : task();
    }
    for (auto& part : beside) part.get();
    if (state_of(to).value().modified != from.state.modified) set_modified(to, from.state.modified);
    return;
  }
  // The first holds where a link makes both paths one file.
  if (from && there && (from.state == there.state || is_copy_of(from.state, there.state))) return;
  if (there) remove_tree(to);
  if (!from) return;
  if (!shared.empty() && from.paths[0].starts_with(shared) && link(from.paths[0].c_str(), to.c_str()) == 0) return;
  if (S_ISREG(from.state.mode)) copy_bytes(from.paths[0], to, from.state.mode);
  if (S_ISLNK(from.state.mode)) fs::copy_symlink(from.paths[0], to);
  if (is_mark_of_removal(from.state)) mark_as_removed(to);
  set_modified(to, from.state.modified);
}

void copy_tree(const fs::path& from, const fs::path& to) {
  fs::create_directories(to.parent_path());
  Sync{}(Shown::of(from, true), to);
}

void mirror(const fs::path& from, const fs::path& to) {
  const fs::path stamp = to.string() + ".synced";
  const int64_t last_sync = state_of(stamp).value_or(FileState{}).changed;
  fs::create_directories(from);
  Sync{last_sync}(Shown::of(from, true), to);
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
