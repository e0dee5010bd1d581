// The calls on files that Landlock does not judge, or judges too strictly. Where the answer matters, the broker makes
// the call itself, on what it has checked: the caller could change a path in its memory or a link on the way.

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstdio>

#include "exec/init/request.h"
#include "exec/init/tasks.h"

namespace arbor::init {
namespace {

constexpr int k_none = -1;  // in place of an argument that a call lacks

// Where a call has its path, and the descriptor from which that starts.
struct PathArguments {
  int folder, path;

  [[nodiscard]] std::string route(const Request& request) const {
    const int start = folder == k_none ? AT_FDCWD : request.number(folder);
    if (path == k_none || request.word(path) == 0) return request.route(start, "");
    const auto text = request.text(path);
    return text ? request.route(start, *text) : "";
  }
};

// A name in a folder, which need not exist.
struct Entry {
  explicit Entry(const std::string& route) : Entry(route, route.rfind('/', route.find_last_not_of('/'))) {}

  Object folder;
  std::string name, path;

 private:
  Entry(const std::string& route, size_t slash)
      : folder(route.substr(0, slash + 1), true), name(route.substr(slash + 1)) {
    const std::string bare = name.substr(0, name.find('/'));
    if (folder.error == 0 && bare != "." && bare != "..") path = joined(folder.path, bare);
  }
};

// Whether the command may make or remove it. The top of a writable folder is not its own.
bool is_its_own(const Entry& entry, const Territory& territory) {
  return territory.is_granted(entry.folder.path) || territory.is_free(entry.path) ||
         (!territory.is_granted(entry.path) && territory.may_change(entry.path));
}

Reply change(const Entry& entry, Territory& territory, const std::function<long()>& action) {
  const bool is_new = territory.is_free(entry.path);
  Reply reply = Reply::of(action());
  if (is_new && reply.result >= 0) territory.claim(entry.path);
  territory.release(entry.path);
  return reply;
}

// Landlock is left to allow it in a writable folder, and to refuse it outside.
Reply on_entry(const Request& request, PathArguments where, const std::function<long(int, const char*)>& action) {
  const Entry entry(where.route(request));
  if (request.territory.is_granted(entry.path) || !is_its_own(entry, request.territory)) return Reply::go_on();
  return change(entry, request.territory, [&] { return action(entry.folder.file, entry.name.c_str()); });
}

Reply on_object(const Request& request, PathArguments where, int flags,
                const std::function<long(const char*)>& action) {
  const bool is_descriptor = where.path == k_none || request.word(where.path) == 0 || request.text(where.path) == "";
  const Object object(where.route(request), is_descriptor || (flags & AT_SYMLINK_NOFOLLOW) == 0);
  struct stat facts {};
  if (fstat(object.file, &facts) != 0) return Reply::refuse(object.error);
  const bool has_no_name = facts.st_nlink == 0 || !object.path.starts_with('/');
  // A device may be written to, but its mode is the host's.
  if (S_ISCHR(facts.st_mode) || (!has_no_name && !request.territory.may_change(object.path)))
    return Reply::refuse(EACCES);
  return Reply::of(action(object.handle().c_str()));
}

// Puts a copy in the place of a link to shared data, as an overlay would.
void copy_if_shared(const Request& request, const Entry& entry, int flags) {
  const std::string link = joined(entry.folder.handle(), entry.name);
  if (link_target(link).empty() || !request.territory.is_granted(entry.folder.path)) return;
  const Object data(link, true);
  const auto holds_it = [&](const std::string& folder) { return is_within(data.path, folder); };
  struct stat facts {};
  if (std::ranges::none_of(request.job.shared, holds_it) || !request.territory.may_read(data.path) ||
      fstat(data.file, &facts) != 0 || !S_ISREG(facts.st_mode) || unlink(link.c_str()) != 0)
    return;
  const Descriptor from(open(data.handle().c_str(), O_RDONLY | O_CLOEXEC));
  const Descriptor to(open(link.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, facts.st_mode & 0777));
  ssize_t count = (flags & O_TRUNC) != 0 ? 0 : 1;
  while (count > 0) count = sendfile(to, from, nullptr, 1 << 30);
  if (count < 0) unlink(link.c_str());  // a part must not pass for the whole
}

// CUDA stops if it cannot name its threads.
bool is_own_thread_name(const Entry& entry) {
  const std::string& folder = entry.folder.path;
  return entry.name == "comm" && folder.starts_with("/proc/") && is_ours(std::atoi(&folder[folder.rfind('/') + 1]));
}

Reply open_file(const Request& request, PathArguments where, int flags, int mode) {
  Entry entry(where.route(request));
  Territory& territory = request.territory;
  if ((flags & O_ACCMODE) != O_RDONLY && !request.job.shared.empty()) copy_if_shared(request, entry, flags);
  if ((flags & (O_NOFOLLOW | O_EXCL)) == 0 && !territory.is_granted(entry.path) && territory.may_change(entry.path)) {
    if (const Object linked(entry.path, true); linked.error == 0) entry = Entry(linked.path);
  }
  const bool is_new = (flags & O_CREAT) != 0 && territory.is_free(entry.path);
  if (territory.is_granted(entry.path) || (flags & O_PATH) != 0 ||
      !(is_new || territory.may_change(entry.path) || is_own_thread_name(entry)))
    return Reply::go_on();
  // A link may lead anywhere, and a pipe would keep the broker waiting.
  const std::string name = entry.name.substr(0, entry.name.find('/'));
  struct stat facts {};
  if (fstatat(entry.folder.file, name.c_str(), &facts, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISREG(facts.st_mode) &&
      !S_ISDIR(facts.st_mode))
    return Reply::go_on();
  Reply reply = Reply::with(
      Descriptor(openat(entry.folder.file, name.c_str(), flags | O_NOFOLLOW | O_CLOEXEC | (is_new ? O_EXCL : 0), mode)),
      (flags & O_CLOEXEC) != 0);
  if (is_new && reply.file >= 0) territory.claim(entry.path);
  return reply;
}

// The first version of Landlock refuses every move to another folder.
Reply rename_entry(const Request& request, PathArguments source, PathArguments target, unsigned flags) {
  const Entry from(source.route(request));
  const Entry to(target.route(request));
  Territory& territory = request.territory;
  if (const int error = std::max(from.folder.error, to.folder.error); error != 0) return Reply::refuse(error);
  if (!is_its_own(from, territory) || !is_its_own(to, territory)) return Reply::refuse(EACCES);
  if (territory.is_free(to.path)) flags |= RENAME_NOREPLACE;
  Reply reply = change(to, territory, [&] {
    return renameat2(from.folder.file, from.name.c_str(), to.folder.file, to.name.c_str(), flags);
  });
  territory.release(from.path);
  return reply;
}

Reply link_entry(const Request& request, PathArguments source, PathArguments target, int flags) {
  const Object from(source.route(request), (flags & (AT_SYMLINK_FOLLOW | AT_EMPTY_PATH)) != 0);
  const Entry to(target.route(request));
  Territory& territory = request.territory;
  if (const int error = std::max(from.error, to.folder.error); error != 0) return Reply::refuse(error);
  if (!is_its_own(to, territory)) return Reply::refuse(EACCES);
  // As between mounts. A second name elsewhere would let it change a file unseen.
  if (!territory.may_change(from.path) || territory.region_of(from.path) != territory.region_of(to.path))
    return Reply::refuse(EXDEV);
  return change(to, territory, [&] {
    return linkat(AT_FDCWD, from.handle().c_str(), to.folder.file, to.name.c_str(), AT_SYMLINK_FOLLOW);
  });
}

// These have the path's own arguments right before the others.
template <int Folder, int Path>
struct At {
  static constexpr PathArguments k_where{Folder, Path};
  static constexpr int k_next = std::max(Folder, Path) + 1;

  static Reply open(const Request& r) { return open_file(r, k_where, r.number(k_next), r.number(k_next + 1)); }
  static Reply make_folder(const Request& r) {
    return on_entry(r, k_where, [&](int in, const char* name) { return mkdirat(in, name, r.number(k_next)); });
  }
  template <int Text>
  static Reply make_link(const Request& r) {
    return on_entry(r, k_where,
                    [&](int in, const char* name) { return symlinkat(r.text(Text).value_or("").c_str(), in, name); });
  }
  static Reply remove(const Request& r, int flags) {
    return on_entry(r, k_where, [&](int in, const char* name) { return unlinkat(in, name, flags); });
  }
  static Reply set_mode(const Request& r) {
    return on_object(r, k_where, 0, [&](const char* file) { return chmod(file, r.number(k_next)); });
  }
  static Reply set_owner(const Request& r, int flags) {
    return on_object(r, k_where, flags,
                     [&](const char* file) { return chown(file, r.number(k_next), r.number(k_next + 1)); });
  }
  // The call is repeated, as each of its kind has its own form of the times.
  static Reply set_times(const Request& r, int flags, size_t size) {
    const std::string times = r.bytes(k_next, size);
    if (r.word(k_next) != 0 && times.size() != size) return Reply::refuse(EFAULT);
    const char* given = times.empty() ? nullptr : times.data();
    return on_object(r, k_where, flags, [&](const char* file) {
      return Folder == k_none ? syscall(r.call.data.nr, file, given)
                              : syscall(r.call.data.nr, AT_FDCWD, file, given, 0);
    });
  }
};

using Relative = At<0, 1>;
using Plain = At<k_none, 0>;
using Opened = At<0, k_none>;

}  // namespace

Traps open_traps(bool of_reading) {
  const auto when = [&](int flags) {
    return of_reading ? Trap::Condition() : Trap::Condition{flags, O_ACCMODE | O_CREAT, 0, false};
  };
  // The first version of Landlock takes this for reading.
  const auto truncates = [](int flags) { return Trap::Condition{flags, O_ACCMODE | O_TRUNC, O_RDONLY | O_TRUNC}; };
  return {
      {SYS_openat, nullptr, truncates(2), EACCES},
      {SYS_openat, Relative::open, when(2)},
      {SYS_openat2, nullptr, {}, ENOSYS},
#ifdef SYS_open
      {SYS_open, nullptr, truncates(1), EACCES},
      {SYS_open, Plain::open, when(1)},
      {SYS_creat, [](auto& r) { return open_file(r, Plain::k_where, O_CREAT | O_WRONLY | O_TRUNC, r.number(1)); }},
#endif
  };
}

Traps file_traps() {
  Traps traps{
      {SYS_mkdirat, Relative::make_folder},
      {SYS_symlinkat, At<1, 2>::make_link<0>},
      {SYS_unlinkat, [](auto& r) { return Relative::remove(r, r.number(2)); }},
      {SYS_renameat,
       [](auto& r) {
         return rename_entry(r, {0, 1}, {2, 3}, 0);
       }},
      {SYS_renameat2,
       [](auto& r) {
         return rename_entry(r, {0, 1}, {2, 3}, r.number(4));
       }},
      {SYS_linkat,
       [](auto& r) {
         return link_entry(r, {0, 1}, {2, 3}, r.number(4));
       }},
      {SYS_fchmod, Opened::set_mode},
      {SYS_fchmodat, Relative::set_mode},
      {SYS_fchown, [](auto& r) { return Opened::set_owner(r, 0); }},
      {SYS_fchownat, [](auto& r) { return Relative::set_owner(r, r.number(4)); }},
      {SYS_utimensat, [](auto& r) { return Relative::set_times(r, r.number(3), 2 * sizeof(timespec)); }},
      {SYS_truncate,
       [](auto& r) {
         return on_object(r, Plain::k_where, 0, [&](const char* file) { return truncate(file, r.word(1)); });
       }},
      {SYS_ioctl, nullptr, {1, UINT32_MAX, FS_IOC_SETFLAGS}, EOPNOTSUPP},
      {SYS_ioctl, nullptr, {1, UINT32_MAX, FS_IOC_FSSETXATTR}, EOPNOTSUPP},
#ifdef SYS_open
      {SYS_mkdir, Plain::make_folder},
      {SYS_symlink, At<k_none, 1>::make_link<0>},
      {SYS_unlink, [](auto& r) { return Plain::remove(r, 0); }},
      {SYS_rmdir, [](auto& r) { return Plain::remove(r, AT_REMOVEDIR); }},
      {SYS_rename,
       [](auto& r) {
         return rename_entry(r, {k_none, 0}, {k_none, 1}, 0);
       }},
      {SYS_link,
       [](auto& r) {
         return link_entry(r, {k_none, 0}, {k_none, 1}, 0);
       }},
      {SYS_chmod, Plain::set_mode},
      {SYS_chown, [](auto& r) { return Plain::set_owner(r, 0); }},
      {SYS_lchown, [](auto& r) { return Plain::set_owner(r, AT_SYMLINK_NOFOLLOW); }},
      {SYS_utime, [](auto& r) { return Plain::set_times(r, 0, 2 * sizeof(time_t)); }},
      {SYS_utimes, [](auto& r) { return Plain::set_times(r, 0, 2 * sizeof(timeval)); }},
      {SYS_futimesat, [](auto& r) { return Relative::set_times(r, 0, 2 * sizeof(timeval)); }},
#endif
  };
  // A run could leave notes for the next in them.
  for (const long call :
       {SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr})
    traps.push_back({call, nullptr, {}, EOPNOTSUPP});
  traps.push_back({SYS_io_uring_setup, nullptr, {}, ENOSYS});  // its operations pass no filter
  return traps;
}

}  // namespace arbor::init
