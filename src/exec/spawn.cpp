#include "exec/spawn.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "exec/init/protocol.h"

namespace arbor {
namespace {

std::vector<char*> null_terminated(Strings& texts) {
  std::vector<char*> pointers;
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Descriptor out_of_the_way(int fd) {
  const Descriptor low(fd);
  Descriptor high(low ? fcntl(fd, F_DUPFD_CLOEXEC, init::k_program_fd + 1) : -1);
  if (!high) throw system_error("start a command");
  return high;
}

Descriptor memory_file(std::string_view bytes) {
  Descriptor file = out_of_the_way(memfd_create("arbor-init", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  write_all(file, bytes, "to memory");
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

int spawn(Strings words, const std::vector<int>& descriptors, const std::map<std::string, std::string>& variables) {
  Strings entries;
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  const std::vector<char*> arguments = null_terminated(words);
  const std::vector<char*> environment = null_terminated(entries);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int next = 0;
  for (const int descriptor : descriptors) posix_spawn_file_actions_adddup2(&actions, descriptor, next++);
  posix_spawn_file_actions_addclosefrom_np(&actions, next);
  // In a session of its own it gets no Ctrl-C, and survives a kill of Arbor's group long enough to clean up.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
  int pid = 0;
  const int error = posix_spawn(&pid, arguments[0], &actions, &attributes, arguments.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw system_error("start " + words[0], error);
  return pid;
}

}  // namespace arbor
