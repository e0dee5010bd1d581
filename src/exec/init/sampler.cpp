#include "exec/init/sampler.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstdlib>

#include "exec/init/tasks.h"

namespace arbor::init {
namespace {

constexpr size_t k_most_stack_words = 32 * 1024;
constexpr size_t k_most_sample_bytes = 24'000'000;

struct Registers {
  uint64_t counter = 0, stack = 0, frame = 0, link = 0;
};

Registers registers_of(int thread) {
  user_regs_struct registers{};
  iovec buffer{&registers, sizeof registers};
  if (ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &buffer) != 0) return {};
#ifdef __x86_64__
  return {registers.rip, registers.rsp, registers.rbp};
#else
  return {registers.pc, registers.sp, registers.regs[29], registers.regs[30]};
#endif
}

// The read ends where the mapping does.
std::vector<uint64_t> stack_of(int thread, uint64_t pointer) {
  std::vector<uint64_t> words(k_most_stack_words);
  const iovec own{words.data(), words.size() * sizeof words[0]};
  const iovec theirs{reinterpret_cast<void*>(pointer), own.iov_len};  // NOLINT(performance-no-int-to-ptr)
  words.resize(static_cast<size_t>(std::max(process_vm_readv(thread, &own, 1, &theirs, 1, 0), 0L)) / sizeof words[0]);
  return words;
}

struct Code {
  uint64_t start = 0, end = 0, offset = 0;
  size_t file = 0;
};

std::vector<Code> code_in(const std::string& maps, std::map<std::string, size_t>& files) {
  std::vector<Code> code;
  for (size_t at = 0, next = 0; (next = maps.find('\n', at)) != std::string::npos; at = next + 1) {
    // START-END rwxp OFFSET DEVICE INODE FILE
    char* cursor = nullptr;
    const uint64_t start = std::strtoull(maps.c_str() + at, &cursor, 16);
    const uint64_t end = std::strtoull(cursor + 1, &cursor, 16);
    if (cursor[3] != 'x') continue;
    const size_t name = maps.find_first_of("/[\n", at);
    const std::string file = name == next ? "[generated code]" : maps.substr(name, next - name);
    code.push_back(
        {start, end, std::strtoull(cursor + 5, nullptr, 16), files.emplace(file, files.size()).first->second});
  }
  return code;
}

}  // namespace

void Sampler::interrupt_all() {
  for (const Task& task : tasks_of(descendants())) {
    if (task.runnable && ptrace(PTRACE_SEIZE, task.thread, 0, 0) == 0) ptrace(PTRACE_INTERRUPT, task.thread, 0, 0);
  }
}

void Sampler::on_stop(int thread, int status) {
  const bool is_kept = m_taken++ % m_stride == 0;
  const Registers registers = registers_of(thread);
  const std::string maps = is_kept ? read_proc(thread, "maps") : "";
  const std::vector<uint64_t> stack = is_kept ? stack_of(thread, registers.stack) : std::vector<uint64_t>();
  // It may have stopped for a signal of its own first, which it must still get.
  ptrace(PTRACE_DETACH, thread, 0, status >> 16 == 0 ? WSTOPSIG(status) : 0);
  if (!is_kept) return;

  const std::vector<Code> code = code_in(maps, m_files);
  const auto text_of = [&](uint64_t word) -> std::string {
    if (word - registers.stack < stack.size() * sizeof word) return std::to_string(word - registers.stack);
    const auto in = std::ranges::upper_bound(code, word, {}, &Code::end);
    if (in == code.end() || word < in->start) return "-";
    return std::to_string(in->file) + ":" + std::to_string(word - in->start + in->offset);
  };
  std::string sample =
      "S " + text_of(registers.counter) + " " + text_of(registers.frame) + " " + text_of(registers.link);
  for (size_t i = 0; i < stack.size(); ++i) {
    if (const std::string word = text_of(stack[i]); word != "-")
      sample += " " + std::to_string(i * sizeof stack[i]) + "=" + word;
  }
  keep(std::move(sample));
}

// A long run is thinned out evenly.
void Sampler::keep(std::string sample) {
  m_bytes += sample.size();
  m_samples.push_back(std::move(sample));
  if (m_bytes <= k_most_sample_bytes) return;
  for (size_t i = 1; 2 * i < m_samples.size(); ++i) m_samples[i] = std::move(m_samples[2 * i]);
  m_samples.resize((m_samples.size() + 1) / 2);
  m_bytes /= 2;
  m_stride *= 2;
}

std::string Sampler::text() const {
  std::string lines;
  for (const auto& [path, number] : m_files) lines += "F " + std::to_string(number) + " " + path + "\n";
  for (const std::string& sample : m_samples) lines += sample + "\n";
  return lines;
}

}  // namespace arbor::init
