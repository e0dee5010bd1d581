#include "exec/init/broker.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/ipc.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstddef>

#include "exec/init/landlock.h"
#include "exec/init/sockets.h"

namespace arbor::init {
namespace {

#ifdef __x86_64__
constexpr uint32_t k_architecture = AUDIT_ARCH_X86_64;
#else
constexpr uint32_t k_architecture = AUDIT_ARCH_AARCH64;
#endif
// Later calls include new ways to change a file. Programs fall back on the older ones.
constexpr uint32_t k_last_known_call = 451;
// From Linux 5.19 and 6.6. With the first, no signal repeats a call that the broker has made. The second is for speed.
constexpr unsigned long k_wait_killable = 1U << 5;
constexpr unsigned long k_set_flags = SECCOMP_IOW(4, uint64_t);
constexpr unsigned long k_wake_on_this_core = 1;

sock_filter load(size_t offset) {
  return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(offset));
}

sock_filter verdict(uint32_t action) {
  return BPF_STMT(BPF_RET | BPF_K, action);
}

// Skips `otherwise` instructions unless the test holds, and `then` if it does.
sock_filter branch(uint16_t test, uint32_t value, uint8_t then, uint8_t otherwise) {
  return BPF_JUMP(static_cast<uint16_t>(BPF_JMP | test | BPF_K), value, then, otherwise);
}

std::vector<sock_filter> compile(const Traps& traps) {
  const sock_filter unknown = verdict(SECCOMP_RET_ERRNO | ENOSYS);
  std::vector program{load(offsetof(seccomp_data, arch)), branch(BPF_JEQ, k_architecture, 1, 0),    unknown,
                      load(offsetof(seccomp_data, nr)),   branch(BPF_JGT, k_last_known_call, 0, 1), unknown};
  for (const auto& [number, answer, when, error] : traps) {
    program.insert(
        program.end(),
        {branch(BPF_JEQ, static_cast<uint32_t>(number), 0, 5),
         load(offsetof(seccomp_data, args) + sizeof(uint64_t) * static_cast<size_t>(when.argument)),
         BPF_STMT(BPF_ALU | BPF_AND | BPF_K, when.mask),
         branch(BPF_JEQ, when.value, when.equals ? 0 : 1, when.equals ? 1 : 0),
         verdict(answer != nullptr ? SECCOMP_RET_USER_NOTIF : SECCOMP_RET_ERRNO | static_cast<uint32_t>(error)),
         load(offsetof(seccomp_data, nr))});
  }
  program.push_back(verdict(SECCOMP_RET_ALLOW));
  return program;
}

// Returns the descriptor on which the trapped calls arrive.
int install(std::vector<sock_filter> program) {
  const sock_fprog filter{static_cast<unsigned short>(program.size()), program.data()};
  // Older kernels would otherwise slow the command down, against attacks that are not this sandbox's concern.
  const unsigned long flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
  const long listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | k_wait_killable, &filter);
  return insist(listener >= 0 ? listener : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter),
                "install a seccomp filter");
}

}  // namespace

Broker::Broker(const Job& job, Territory& territory) : m_job(job), m_territory(territory) {
  if (job.header.confinement == Confinement::landlock) {
    m_rules = landlock_rules(job);
    // Where something is hidden in a common folder, Landlock keeps the command from its own new files there too.
    const bool reads_all = std::ranges::all_of(
        k_common_folders, [&](const char* folder) { return territory.may_read(folder) || !exists(folder); });
    for (const Traps& more :
         {open_traps(!reads_all), file_traps(), socket_traps(job.header.has_network), process_traps()})
      m_traps.insert(m_traps.end(), more.begin(), more.end());
  } else if (job.header.confinement == Confinement::namespaces && !job.shared.empty()) {
    m_traps = open_traps(false);
    std::ranges::copy(file_traps(), std::back_inserter(m_traps));
  }
  if (!m_traps.empty()) m_events = Descriptor(insist(epoll_create1(EPOLL_CLOEXEC), "watch the command"));
}

Broker::~Broker() {
  for (const auto& [remover, id] : m_records.owned)
    remover == SYS_semctl ? syscall(remover, id, 0, IPC_RMID) : syscall(remover, id, IPC_RMID, nullptr);
}

int Broker::start(const char* const* arguments) {
  if (m_traps.empty()) return start_child(arguments, m_job, [] {});
  std::array ends{-1, -1};
  insist(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "watch the command");
  const Descriptor ours(ends[0]);
  const int child = start_child(arguments, m_job, [&] {
    if (m_rules >= 0) obey(m_rules);
    send_descriptor(ends[1], install(compile(m_traps)));
  });
  close(ends[1]);
  const int listener = receive_descriptor(ours);
  ioctl(listener, k_set_flags, k_wake_on_this_core);
  epoll_event interest{EPOLLIN, {.fd = listener}};
  epoll_ctl(m_events, EPOLL_CTL_ADD, listener, &interest);
  return child;
}

void Broker::serve() {
  epoll_event event{};
  if (epoll_wait(m_events, &event, 1, 0) != 1) return;
  (event.events & EPOLLIN) != 0 ? answer(event.data.fd) : void(close(event.data.fd));
}

void Broker::answer(int listener) {
  seccomp_notif call{};
  if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) return;  // the caller has gone
  const auto trap = std::ranges::find_if(
      m_traps, [&](const Trap& known) { return known.number == call.data.nr && known.answer != nullptr; });
  auto earlier = m_undelivered.extract(call.pid);
  const bool is_repeat = earlier && std::memcmp(&earlier.mapped().first, &call.data, sizeof call.data) == 0;
  Reply reply = is_repeat ? std::move(earlier.mapped().second) : trap->answer({call, m_job, m_territory, m_records});
  if (!deliver(listener, call, reply) && !reply.goes_on) m_undelivered[call.pid] = {call.data, std::move(reply)};
}

// False if a signal has interrupted the caller.
bool Broker::deliver(int listener, const seccomp_notif& call, Reply& reply) {
  if (reply.file >= 0) {
    seccomp_notif_addfd gift{call.id, SECCOMP_ADDFD_FLAG_SEND, static_cast<uint32_t>(reply.file), 0,
                             reply.closes_on_exec ? uint32_t{O_CLOEXEC} : 0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &gift) >= 0) return true;
    if (errno == ENOENT || errno == ESRCH) return false;
    reply.result = -errno;
  }
  seccomp_notif_resp response{call.id, std::max(reply.result, 0L), static_cast<int>(std::min(reply.result, 0L)),
                              reply.goes_on ? uint32_t{SECCOMP_USER_NOTIF_FLAG_CONTINUE} : 0};
  return ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response) == 0;
}

}  // namespace arbor::init
