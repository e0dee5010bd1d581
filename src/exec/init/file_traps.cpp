// The calls on files that Landlock does not judge, or judges too strictly. Where the answer matters, the broker makes
// the call itself, on what it has checked: the caller could change a path in its memory or a link on the way.

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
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

bool may_be_shared(const Request& request, const std::string& path) {
  return std::ranges::any_of(request.job.shared,
                             [&](const std::string& folder) { return path.empty() || is_within(path, folder); });
}

bool is_shared(const Request& request, const Object& object, struct stat& facts) {
  return may_be_shared(request, object.path) && fstat(object.file, &facts) == 0 && S_ISREG(facts.st_mode) &&
         facts.st_nlink > 1 && !request.records.linked.contains(facts.st_ino);
}

// Puts a copy in the place of a hard link to the user's data, as an overlay would. Returns the error, if any.
int copy_if_shared(const Request& request, const std::string& route, bool keeps_content) {
  if (route.empty()) return EFAULT;
  const Object data(route, true);
  struct stat facts {};
  if (request.job.shared.empty() || !is_shared(request, data, facts)) return 0;
  const std::string draft = data.path.substr(0, data.path.rfind('/')) + "/.arbor-copy";
  const Descriptor from(open(data.handle().c_str(), O_RDONLY | O_CLOEXEC));
  const Descriptor to(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  ssize_t count = keeps_content && ioctl(to, FICLONE, int{from}) != 0 ? 1 : 0;
  while (count > 0) count = sendfile(to, from, nullptr, 1 << 30);
  const std::array times{facts.st_atim, facts.st_mtim};
  if (count < 0 || fchmod(to, facts.st_mode) != 0 || futimens(to, times.data()) != 0 ||
      rename(draft.c_str(), data.path.c_str()) != 0) {
    const int error = errno;
    if (to >= 0) unlink(draft.c_str());
    return error;
  }
  return is_shared(request, Object(route, true), facts) ? EACCES : 0;  // as through a descriptor that was open already
}

Reply on_object(const Request& request, PathArguments where, int flags,
                const std::function<long(const char*)>& action) {
  const bool is_descriptor = where.path == k_none || request.word(where.path) == 0 || request.text(where.path) == "";
  const std::string route = where.route(request);
  if (const int error = copy_if_shared(request, route, true); error != 0) return Reply::refuse(error);
  const Object object(route, is_descriptor || (flags & AT_SYMLINK_NOFOLLOW) == 0);
  struct stat facts {};
  if (fstat(object.file, &facts) != 0) return Reply::refuse(object.error);
  const bool has_no_name = facts.st_nlink == 0 || !object.path.starts_with('/');
  // A device may be written to, but its mode is the host's.
  if (S_ISCHR(facts.st_mode) || is_shared(request, object, facts) ||
      (!has_no_name && !request.territory.may_change(object.path)))
    return Reply::refuse(EACCES);
  return Reply::of(action(object.handle().c_str()));
}

// CUDA stops if it cannot name its threads.
bool is_own_thread_name(const Entry& entry) {
  const std::string& folder = entry.folder.path;
  return entry.name == "comm" && folder.starts_with("/proc/") && is_ours(std::atoi(&folder[folder.rfind('/') + 1]));
}

Reply open_file(const Request& request, PathArguments where, int flags, int mode) {
  const std::string route = where.route(request);
  const bool writes = (flags & O_ACCMODE) != O_RDONLY && (flags & (O_CREAT | O_EXCL)) != (O_CREAT | O_EXCL);
  if (const int error = writes ? copy_if_shared(request, route, (flags & O_TRUNC) == 0) : 0; error != 0)
    return Reply::refuse(error);
  Entry entry(route);
  Territory& territory = request.territory;
  if (!territory.is_granted(entry.path) && entry.folder.path == "/dev/pts" && holds_terminal(entry.name))
    return Reply::with(Descriptor(open(entry.path.c_str(), O_RDWR | O_NOCTTY | O_CLOEXEC)), (flags & O_CLOEXEC) != 0);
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
  // As between mounts. Elsewhere, a hard link to the user's data would not be known for one.
  if (may_be_shared(request, from.path) != may_be_shared(request, to.path)) return Reply::refuse(EXDEV);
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
  if (struct stat facts{}; fstat(from.file, &facts) == 0 && facts.st_nlink <= 1)
    request.records.linked.insert(facts.st_ino);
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
  // The broker could no longer read the caller's paths, so this succeeds and does nothing.
  traps.push_back({SYS_prctl, nullptr, {0, UINT32_MAX, PR_SET_DUMPABLE}, 0});
  return traps;
}

}  // namespace arbor::init
