// Logs the calls from frozen code into editable native code, in the form of gate/call_log.h.
//
// Each editable function starts with a breakpoint. The first that is hit removes them all and sets one where its call
// returns, so the call itself runs at full speed, and the calls that it makes are not seen.

#ifdef __x86_64__

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>

#include "workload/command/watch/functions.h"
#include "workload/command/watch/words.h"

namespace arbor::watch {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int k_most_calls = 2000;  // of one function; each costs some microseconds
constexpr uint8_t k_trap = 0xcc;
constexpr std::array k_argument_registers{REG_RDI, REG_RSI, REG_RDX, REG_RCX, REG_R8, REG_R9};

// NOLINTBEGIN(performance-no-int-to-ptr): addresses come from registers and symbol tables
class Breakpoint {
 public:
  explicit Breakpoint(uintptr_t address = 0) : m_address(address) {}

  [[nodiscard]] uintptr_t address() const { return m_address; }

  // False if its code cannot be written to.
  bool prepare() {
    constexpr uintptr_t k_page = 4096;
    if (mprotect(reinterpret_cast<void*>(m_address & ~(k_page - 1)), 1, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
      return false;
    m_original = code();
    return true;
  }
  void set(bool is_on) const { code() = is_on ? k_trap : m_original; }

 private:
  [[nodiscard]] volatile uint8_t& code() const { return *reinterpret_cast<volatile uint8_t*>(m_address); }

  uintptr_t m_address;
  uint8_t m_original = 0;
};

// Addresses differ from call to call and say nothing of an input, so what they point to stands for them.
class Fingerprint {
 public:
  void add(uint64_t word, int depth = 0) {
    constexpr uint64_t k_least_address = 1ULL << 32U;
    constexpr uint64_t k_stack = 0x7ff0ULL << 32U;
    std::array<uint64_t, 8> words{};
    // On the stack, a loop's counter lies next to its input.
    const size_t count = word >= k_stack || depth < 2 ? 2 : words.size();
    const iovec into{words.data(), count * sizeof word};
    const iovec from{reinterpret_cast<void*>(word), into.iov_len};
    const bool is_address = word >= k_least_address && process_vm_readv(getpid(), &into, 1, &from, 1, 0) > 0;
    if (!is_address) m_value = (m_value ^ word) * 0x9e3779b97f4a7c15ULL + (m_value >> 29U) + 1;
    for (size_t i = 0; is_address && depth > 0 && i < count; ++i) add(words.at(i), depth - 1);
  }

  [[nodiscard]] unsigned long long value() const { return m_value; }

 private:
  uint64_t m_value = 0;
};

class Watcher {
 public:
  Watcher(const std::vector<Function>& functions, std::string log) : m_log(std::move(log)) {
    for (const Function& function : functions) {
      Entry entry{function, Breakpoint(function.address)};
      if (entry.breakpoint.prepare()) m_entries.push_back(entry);
    }
  }

  void set_entries(bool is_on) const {
    for (const Entry& entry : m_entries) entry.breakpoint.set(is_on && entry.calls < k_most_calls);
  }

  // Another thread may have hit a breakpoint that has gone since. It just runs on.
  void on_trap(mcontext_t& machine) {
    const auto now = Clock::now();
    const auto address = static_cast<uintptr_t>(--machine.gregs[REG_RIP]);
    const auto stack = static_cast<uintptr_t>(machine.gregs[REG_RSP]);
    if (m_busy.test_and_set()) return;
    if (m_call != nullptr && address == m_return.address()) {
      m_return.set(false);
      if (stack == m_stack + sizeof stack) log(now - m_start, machine);
      m_call = nullptr;
      set_entries(true);
    } else if (m_call == nullptr) {
      const auto entry = std::ranges::find(m_entries, address, [](const Entry& each) { return each.function.address; });
      if (entry != m_entries.end()) begin(*entry, machine, stack);
    }
    m_busy.clear();
  }

 private:
  struct Entry {
    Function function;
    Breakpoint breakpoint;
    int calls = 0;
  };

  void begin(Entry& entry, const mcontext_t& machine, uintptr_t stack) {
    set_entries(false);
    m_return = Breakpoint(*reinterpret_cast<const uintptr_t*>(stack));
    if (!m_return.prepare()) return;
    m_return.set(true);
    ++entry.calls;
    m_call = &entry;
    m_stack = stack;
    m_site = {};
    for (size_t i = 0; i < m_arguments.size(); ++i) {
      m_arguments.at(i) =
          i < entry.function.integers ? static_cast<uint64_t>(machine.gregs[k_argument_registers.at(i)]) : 0;
      m_site.add(m_arguments.at(i));
    }
    for (size_t i = 0; i < std::min<size_t>(entry.function.floats, 8); ++i) {
      m_site.add(machine.fpregs->_xmm[i].element[0]);
      m_site.add(machine.fpregs->_xmm[i].element[1]);
    }
    m_start = Clock::now();
  }

  // The arguments are read after the call, when a buffer for its output is as it will be after a repeat.
  void log(std::chrono::nanoseconds time, const mcontext_t& machine) const {
    Fingerprint content = m_site;
    for (const uint64_t argument : m_arguments) content.add(argument, 2);
    content.add(static_cast<uint64_t>(machine.gregs[REG_RAX]));
    std::array<char, 256> line{};
    const int length =
        std::snprintf(line.data(), line.size(), "%d %.100s %llx %llx %lld\n", getpid(), m_call->function.name.c_str(),
                      m_site.value(), content.value(), static_cast<long long>(time.count()));
    const int file = open(m_log.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
    [[maybe_unused]] const ssize_t written = write(file, line.data(), static_cast<size_t>(length));
    close(file);
  }

  std::string m_log;
  std::vector<Entry> m_entries;
  std::atomic_flag m_busy;
  // Of the call that is under way.
  const Entry* m_call = nullptr;
  Breakpoint m_return;
  uintptr_t m_stack = 0;
  std::array<uint64_t, k_argument_registers.size()> m_arguments{};
  Fingerprint m_site;
  Clock::time_point m_start;
};
// NOLINTEND(performance-no-int-to-ptr)

// Never destroyed, as editable code may still run while the program exits.
Watcher* watcher = nullptr;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

[[gnu::constructor]] void start() {
  const std::string log = variable("ARBOR_CALL_LOG");
  if (log.empty()) return;
  const auto functions = find_functions(variable("ARBOR_WATCH") + "/functions", variable("ARBOR_WATCHED_ROOT"));
  if (functions.empty()) return;
  watcher = new Watcher(functions, log);  // NOLINT(cppcoreguidelines-owning-memory)
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  action.sa_sigaction = [](int /*signal*/, siginfo_t* /*details*/, void* context) {
    const int error = errno;
    watcher->on_trap(static_cast<ucontext_t*>(context)->uc_mcontext);
    errno = error;
  };
  sigaction(SIGTRAP, &action, nullptr);
  watcher->set_entries(true);
}

}  // namespace
}  // namespace arbor::watch

#endif
