// A command under Landlock sees the user's other processes, and is kept from acting on them.

#include <fcntl.h>
#include <sys/ipc.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>

#include "exec/init/request.h"
#include "exec/init/tasks.h"

namespace arbor::init {
namespace {

constexpr int k_ioprio_of_process = 1;

// Zero is the caller, or its group. A negative number is another group, which cannot reach beyond this session.
Reply within_family(int target) {
  const bool is_own_group = target < -1 && -target != getpgrp() && std::ranges::any_of(descendants(), [&](int process) {
                              return getpgid(process) == -target;
                            });
  if (target == 0 || is_own_group || (target > 0 && is_ours(target))) return Reply::go_on();
  return Reply::refuse(target < 0 ? ESRCH : EPERM);
}

template <int Argument>
Reply on_process(const Request& request) {
  return within_family(request.number(Argument));
}

// System V objects outlive their makers, and anyone can name them. So the broker makes them, and removes them.
template <long Remover, int Flags>
Reply get_object(const Request& request) {
  std::array words{request.word(0), request.word(1), request.word(2)};
  const auto get = [&] { return Reply::of(syscall(request.call.data.nr, words[0], words[1], words[2])); };
  if ((words[Flags] & IPC_CREAT) != 0 || words[0] == IPC_PRIVATE) {
    words[Flags] |= IPC_EXCL;
    Reply made = get();
    if (made.result >= 0) request.records.owned.emplace(Remover, made.result);
    if (made.result != -EEXIST || (request.word(Flags) & IPC_EXCL) != 0) return made;
    words[Flags] &= ~uint64_t{IPC_CREAT | IPC_EXCL};
  }
  Reply found = get();
  return found.result < 0 || request.records.owned.contains({Remover, found.result}) ? std::move(found)
                                                                                     : Reply::refuse(EACCES);
}

template <long Remover>
Reply use_object(const Request& request) {
  return request.records.owned.contains({Remover, request.number(0)}) ? Reply::go_on() : Reply::refuse(EINVAL);
}

}  // namespace

Traps process_traps() {
  const Trap::Condition names_another{0, UINT32_MAX, 0, false};
  Traps traps{
      {SYS_setpriority, nullptr, {0, UINT32_MAX, PRIO_PROCESS, false}, EPERM},
      {SYS_setpriority, on_process<1>},
      {SYS_ioprio_set, nullptr, {0, UINT32_MAX, k_ioprio_of_process, false}, EPERM},
      {SYS_ioprio_set, on_process<1>},
      {SYS_fcntl, on_process<2>, {1, UINT32_MAX, F_SETOWN}},  // which would have the kernel send the signal
      {SYS_shmget, get_object<SYS_shmctl, 2>},
      {SYS_semget, get_object<SYS_semctl, 2>},
      {SYS_msgget, get_object<SYS_msgctl, 1>},
      {SYS_shmat, use_object<SYS_shmctl>},
      {SYS_shmctl, use_object<SYS_shmctl>},
      {SYS_semctl, use_object<SYS_semctl>},
      {SYS_msgctl, use_object<SYS_msgctl>},
  };
  for (const long call : {SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo, SYS_prlimit64,
                          SYS_sched_setaffinity, SYS_sched_setscheduler, SYS_sched_setparam, SYS_sched_setattr})
    traps.push_back({call, on_process<0>, names_another});
  for (const long call : {SYS_pidfd_send_signal, SYS_mq_open, SYS_mq_unlink, SYS_add_key, SYS_request_key, SYS_keyctl})
    traps.push_back({call, nullptr, {}, ENOSYS});
  return traps;
}

}  // namespace arbor::init
