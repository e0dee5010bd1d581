#include "exec/init/namespaces.h"

#include <fcntl.h>
#include <mntent.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include <csignal>
#include <cstdio>

#include "exec/init/paths.h"

namespace arbor::init {
namespace {

void write_setting(const char* file, const std::string& text) {
  const Descriptor setting(open(file, O_WRONLY | O_CLOEXEC));
  insist(setting < 0 ? -1 : write(setting, text.data(), text.size()), std::string("write ") + file);
}

void start_loopback() {
  ifreq request{.ifr_ifrn = {"lo"}, .ifr_ifru = {.ifru_flags = IFF_UP}};
  insist(ioctl(Descriptor(socket(AF_INET, SOCK_DGRAM, 0)), SIOCSIFFLAGS, &request), "start a loopback network");
}

int bind_on(const std::string& source, const std::string& target) {
  return mount(source.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr);
}

// The kernel refuses to drop a flag that the host has set. It leaves those for access times alone by itself.
void make_read_only(const char* path) {
  struct statvfs disk {};
  if (statvfs(path, &disk) != 0) return;  // then the command cannot reach it either
  const unsigned long kept = (disk.f_flag & ST_NOEXEC) != 0 ? MS_NOEXEC : 0;
  const int result =
      mount(nullptr, path, nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID | MS_NODEV | kept, nullptr);
  // It is no mount point if another mount covers it.
  if (result != 0 && errno != EINVAL && errno != ENOENT) insist(result, std::string("protect ") + path);
}

// Builds the command's tree at /new of a memory disk. The host's is at /host meanwhile, and read-only at /safe.
class Stage {
 public:
  explicit Stage(std::string spill) : m_root(prepare()), m_spill(std::move(spill)) {
    // An overlay needs these to remove a folder. A memory disk has them only from Linux 6.6.
    if (setxattr("/", "user.trial", "", 0, 0) == 0) m_spill.clear();
    insist(chroot("/new"), "enter the sandbox");
  }

  void add(const Mount& wanted) {
    const std::string& target = wanted.target;
    switch (wanted.kind) {
      case MountKind::read_only:
        return show(from_host("safe", wanted.sources[0]), target);
      case MountKind::writable:
        return show(from_host("host", wanted.sources[0]), target);
      case MountKind::alias:
        return show(wanted.sources[0], target);
      case MountKind::empty:
        return show(new_folder(), target);
      case MountKind::hidden:
        // Whoever owns it may remove it at any moment.
        if (bind_on(is_folder(target) ? new_folder() : from_host("safe", "/dev/null"), target) != 0 && errno != ENOENT)
          insist(-1, "hide " + target);
        return;
      default:
        return overlay(wanted);
    }
  }

  void add_devices() {
    add({MountKind::empty, k_memory_disk});
    for (const char* path : {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"})
      add({MountKind::writable, path, {path}});
    for (const auto& [text, path] : {std::pair{"/proc/self/fd", "/dev/fd"},
                                     {"fd/0", "/dev/stdin"},
                                     {"fd/1", "/dev/stdout"},
                                     {"fd/2", "/dev/stderr"},
                                     {"pts/ptmx", "/dev/ptmx"}})
      insist(symlink(text, path), std::string("make ") + path);
    for (const char* folder : {"/dev/shm", "/dev/pts"}) mkdir(folder, 0755);
    insist(mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "newinstance,ptmxmode=0666"), "mount /dev/pts");
  }

  void finish() const {
    insist(mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr), "mount /proc");
    // Root needs no capability to write these.
    for (const char* path : {"/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus"}) {
      if (access(path, W_OK) == 0 || path == std::string_view("/proc/sys")) {
        insist(bind_on(path, path), std::string("protect ") + path);
        make_read_only(path);
      }
    }
    const bool is_inside = fchdir(m_root) == 0 && chroot(".") == 0 && chdir("/new") == 0 &&
                           syscall(SYS_pivot_root, ".", ".") == 0 && umount2(".", MNT_DETACH) == 0;
    insist(is_inside ? chdir("/") : -1, "leave the host's files");
  }

 private:
  static int prepare() {
    insist(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "have mounts of its own");
    insist(mount("tmpfs", "/dev", "tmpfs", MS_NOSUID | MS_NODEV, "mode=755"), "mount a memory disk");
    for (const char* folder : {"/dev/host", "/dev/safe", "/dev/new"}) mkdir(folder, 0755);
    insist(syscall(SYS_pivot_root, "/dev", "/dev/host"), "change the root");
    insist(bind_on("/host", "/safe"), "mount the host's files");
    FILE* table = setmntent("/host/proc/self/mounts", "re");
    insist(table == nullptr ? -1 : 0, "list the mounts");
    while (const mntent* entry = getmntent(table)) {
      if (is_within(entry->mnt_dir, "/safe")) make_read_only(entry->mnt_dir);
    }
    endmntent(table);
    insist(bind_on("/safe", "/new"), "mount the host's files");
    return open("/", O_PATH | O_CLOEXEC);
  }

  [[nodiscard]] std::string on_stage(const std::string& path) const {
    return "/proc/self/fd/" + std::to_string(m_root) + "/" + path;
  }

  [[nodiscard]] std::string from_host(const char* tree, const std::string& path) const { return on_stage(tree + path); }

  std::string new_folder() {
    std::string path = on_stage(std::to_string(++m_folders));
    insist(mkdir(path.c_str(), 0755), "make a folder in memory");
    return path;
  }

  std::string new_layer() {
    if (m_spill.empty()) return new_folder();
    std::string path = from_host("host", m_spill + "/" + std::to_string(++m_folders));
    make_room(path, true);
    return path;
  }

  static void make_room(const std::string& target, bool for_folder) {
    if (target.empty() || access(target.c_str(), F_OK) == 0) return;
    make_room(target.substr(0, target.rfind('/')), true);
    insist(for_folder ? mkdir(target.c_str(), 0755) : mknod(target.c_str(), S_IFREG | 0444, 0), "make " + target);
  }

  static void show(const std::string& source, const std::string& target) {
    make_room(target, is_folder(source));
    insist(bind_on(source, target), "mount " + target);
  }

  void overlay(const Mount& wanted) {
    // By descriptor, as the options can hold neither a long path nor a colon.
    std::vector<Object> layers;
    for (const std::string& source : wanted.sources) layers.emplace_back(from_host("host", source), true);
    const bool is_kept = wanted.kind == MountKind::layered;
    if (!is_kept) layers.emplace_back(new_layer(), true);
    const Object work(is_kept ? from_host("host", wanted.sources.back() + ".work") : new_layer(), true);
    // Without "volatile", the end of each command would wait for all that anyone has written to that disk.
    std::string options = "userxattr,volatile,workdir=" + work.handle() + ",upperdir=" + layers.back().handle();
    for (size_t i = layers.size() - 1; i-- > 0;)
      options += (i + 2 == layers.size() ? ",lowerdir=" : ":") + layers[i].handle();
    make_room(wanted.target, true);
    insist(mount("overlay", wanted.target.c_str(), "overlay", MS_NOSUID | MS_NODEV, options.c_str()),
           "mount an overlay on " + wanted.target);
  }

  Descriptor m_root;
  std::string m_spill;
  int m_folders = 0;
};

}  // namespace

void enter_namespaces(const Job& job) {
  const std::string user = std::to_string(geteuid());
  const std::string group = std::to_string(getegid());
  const std::string spill = joined(job.spill, std::to_string(getpid()));
  remove_tree(spill);
  const long flags =
      CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | (job.header.has_network ? 0 : CLONE_NEWNET);
  if (const int child = insist(syscall(SYS_clone, flags | SIGCHLD, 0, 0, 0, 0), "make a user namespace"); child > 0) {
    for (int fd = 0; fd <= k_program_fd; ++fd) close(fd);
    waitpid(child, nullptr, 0);
    remove_tree(spill);
    _exit(0);
  }
  setsid();
  write_setting("/proc/self/setgroups", "deny");
  write_setting("/proc/self/uid_map", user + " " + user + " 1");
  write_setting("/proc/self/gid_map", group + " " + group + " 1");
  if (!job.header.has_network) start_loopback();
  Stage stage(spill);
  stage.add_devices();
  for (const Mount& wanted : job.mounts) stage.add(wanted);
  stage.finish();
}

}  // namespace arbor::init
