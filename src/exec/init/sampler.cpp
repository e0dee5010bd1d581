#include "exec/init/sampler.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <cstdlib>

#include "exec/init/tasks.h"

namespace arbor::init {
namespace {

uint64_t program_counter(int thread) {
  user_regs_struct registers{};
  iovec buffer{&registers, sizeof registers};
  if (ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &buffer) != 0) return 0;
#ifdef __x86_64__
  return registers.rip;
#else
  return registers.pc;
#endif
}

}  // namespace

void Sampler::interrupt_all() {
  for (const Task& task : tasks_of(descendants())) {
    if (task.runnable && ptrace(PTRACE_SEIZE, task.thread, 0, 0) == 0) ptrace(PTRACE_INTERRUPT, task.thread, 0, 0);
  }
}

void Sampler::on_stop(int thread, int status) {
  const uint64_t address = program_counter(thread);
  const std::string maps = read_proc(thread, "maps");
  // It may have stopped for a signal of its own first, which it must still get.
  ptrace(PTRACE_DETACH, thread, 0, status >> 16 == 0 ? WSTOPSIG(status) : 0);

  for (size_t at = 0, next = 0; (next = maps.find('\n', at)) != std::string::npos; at = next + 1) {
    // START-END rwxp OFFSET DEVICE INODE FILE
    char* cursor = nullptr;
    const uint64_t start = std::strtoull(maps.c_str() + at, &cursor, 16);
    const uint64_t end = std::strtoull(cursor + 1, &cursor, 16);
    if (cursor[3] != 'x') continue;
    const uint64_t offset = std::strtoull(cursor + 5, nullptr, 16);
    const size_t name = maps.find_first_of("/[\n", at);
    const std::string file = name == next ? "[generated code]" : maps.substr(name, next - name);
    const bool here = address >= start && address < end;
    m_counts[{file, here ? address - start + offset : 0}] += here ? 1 : 0;
  }
}

std::string Sampler::text() const {
  std::string lines;
  for (const auto& [place, count] : m_counts) {
    lines += std::to_string(count) + " " + std::to_string(place.second) + " " + place.first + "\n";
  }
  return lines;
}

}  // namespace arbor::init
