#pragma once

#include <linux/seccomp.h>

#include <optional>
#include <set>

#include "exec/init/territory.h"

namespace arbor::init {

// How a system call that waits for the broker ends.
struct Reply {
  bool goes_on = false;  // the kernel makes the call, under Landlock
  long result = 0;       // or else what it returns: minus the error, if it failed
  Descriptor file;       // or a file that the caller gets
  bool closes_on_exec = false;

  static Reply go_on() { return {.goes_on = true}; }
  static Reply refuse(int error) { return {.result = -error}; }
  // Of the same call, made by the broker.
  static Reply of(long result) { return {.result = result < 0 ? -errno : result}; }
  static Reply with(Descriptor file, bool closes_on_exec) {
    return {.result = file < 0 ? -errno : 0, .file = std::move(file), .closes_on_exec = closes_on_exec};
  }
};

// What the broker remembers between calls.
struct Records {
  std::set<int> ports;                   // that the command's own sockets listen on
  std::set<std::pair<long, int>> owned;  // System V objects, by the call that removes them and their id
  std::set<uint64_t> linked;             // the files to which the command itself has given a second name
};

// A system call of the command's.
struct Request {
  const seccomp_notif& call;
  const Job& job;
  Territory& territory;
  Records& records;

  [[nodiscard]] uint64_t word(int argument) const { return call.data.args[argument]; }
  [[nodiscard]] int number(int argument) const { return static_cast<int>(word(argument)); }
  // Up to `size` bytes of the caller's memory, from where the argument points.
  [[nodiscard]] std::string bytes(int argument, size_t size) const;
  [[nodiscard]] std::optional<std::string> text(int argument) const;
  // How the broker finds what the caller knows as `path`, from its descriptor `folder`.
  [[nodiscard]] std::string route(int folder, const std::string& path) const;
};

// Which calls wait for the broker, or fail at once.
struct Trap {
  // It holds where the argument, under the mask, equals the value or differs from it.
  struct Condition {
    int argument = 0;
    uint32_t mask = 0, value = 0;
    bool equals = true;
  };

  long number = 0;
  Reply (*answer)(const Request&) = nullptr;
  Condition when;
  int error = 0;  // where there is no answer
};

using Traps = std::vector<Trap>;

// These two are also for a command in namespaces, where it has hard links to shared data.
Traps open_traps(bool of_reading);
Traps file_traps();
Traps socket_traps(bool has_network);
Traps process_traps();

}  // namespace arbor::init
