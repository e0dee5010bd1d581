#include "exec/init/job.h"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>

namespace arbor::init {

bool read_job(Job& job) {
  struct stat file {};
  if (fstat(k_job_fd, &file) != 0 || pread(k_job_fd, &job.header, sizeof job.header, 0) != sizeof job.header)
    return false;
  job.items.resize(static_cast<size_t>(file.st_size) - sizeof job.header);
  if (pread(k_job_fd, job.items.data(), job.items.size(), sizeof job.header) < 0) return false;
  for (size_t at = 0; at < job.items.size(); at = job.items.find('\0', at) + 1) {
    char* text = &job.items[at + 1];
    if (job.items[at] == k_argument) job.arguments.push_back(text);
    if (job.items[at] == k_variable) job.variables.push_back(text);
    if (job.items[at] == k_mount) job.mounts.push_back({static_cast<MountKind>(*text - '0'), text + 1});
    if (job.items[at] == k_source) job.mounts.back().sources.emplace_back(text);
    if (job.items[at] == k_readable) job.readable.emplace_back(text);
    if (job.items[at] == k_writable) job.writable.emplace_back(text);
    if (job.items[at] == k_listable) job.listable.emplace_back(text);
    if (job.items[at] == k_shared) job.shared.emplace_back(text);
    if (job.items[at] == k_spill) job.spill = text;
    if (job.items[at] == k_watch) job.watched.push_back(text);
    if (job.items[at] == k_folder) job.folder = text;
    if (job.items[at] == k_collect) job.collect = text;
    if (job.items[at] == k_stop) job.stop = text;
  }
  job.arguments.push_back(nullptr);
  job.variables.push_back(nullptr);
  return true;
}

int start_child(const char* const* arguments, const Job& job, const std::function<void()>& confine) {
  if (const int child = fork(); child != 0) return child;
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  setpgid(0, 0);  // so that its `kill 0` spares this supervisor
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  confine();
  execve(arguments[0], const_cast<char* const*>(arguments), job.variables.data());
  dprintf(STDERR_FILENO, "cannot run %s: %s\n", arguments[0], std::strerror(errno));
  _exit(127);
}

}  // namespace arbor::init
