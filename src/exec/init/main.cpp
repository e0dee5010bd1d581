#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <utility>

#include "exec/init/broker.h"
#include "exec/init/landlock.h"
#include "exec/init/namespaces.h"
#include "exec/init/sampler.h"
#include "exec/init/sockets.h"
#include "exec/init/tasks.h"
#include "exec/init/written.h"

namespace arbor::init {
namespace {

constexpr double k_watch_interval = 0.05;
constexpr size_t k_most_processes = 4096;
constexpr double k_seconds_to_stop = 120;

double now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

double seconds_of(timeval time) {
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
}

// The last cores are chosen, as the first tends to take the interrupts.
void keep_to_cores(int count) {
  cpu_set_t cores;
  if (count == 0 || sched_getaffinity(0, sizeof cores, &cores) != 0) return;
  for (int core = 0; CPU_COUNT(&cores) > count; ++core) CPU_CLR(core, &cores);
  sched_setaffinity(0, sizeof cores, &cores);
}

class Supervisor {
 public:
  Supervisor(const Job& job, Territory& territory) : m_job(job), m_territory(territory), m_broker(job, territory) {
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, nullptr);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    m_child_signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    struct sigaction action {};
    action.sa_flags = job.header.sample_interval > 0 || job.header.is_service ? 0 : SA_NOCLDSTOP;
    sigaction(SIGCHLD, &action, nullptr);
  }

  void serve() {
    Order order;
    const auto read_order = [&] {
      while (true) {
        if (wait_until(now() + 3600)) continue;
        if (read(k_control_fd, &order, sizeof order) != sizeof order) return false;
        if (order.slice >= 0) return true;
      }
    };
    while (send_report() && m_report.ending == Ending::running && read_order()) {
      if (!run(order.slice, std::max(order.sample_interval, m_job.header.sample_interval))) break;
      if (order.sample_interval > 0) hand_over_samples();
      if (m_report.ending != Ending::running) finish();
    }
    end_all();
  }

 private:
  [[nodiscard]] bool send_report() const { return write(k_control_fd, &m_report, sizeof m_report) == sizeof m_report; }

  // False if Arbor has gone.
  bool run(double slice, double sample_interval) {
    if (m_command != 0) look_for_escape();
    if (m_command == 0 && !m_job.watched.empty()) m_mark = mark_file_time();
    const double start = now();
    if (m_command != 0) {
      signal_all(SIGCONT);
    } else {
      m_command = m_broker.start(m_job.arguments.data());
    }
    const double deadline = start + m_job.header.seconds - m_report.wall;
    const double pause = slice > 0 ? start + slice : INFINITY;
    double next_sample = sample_interval > 0 ? start : INFINITY;
    while (m_command > 0 && m_report.ending == Ending::running && now() < pause) {
      const double next_watch = start + m_next_watch - m_report.wall;
      if (!wait_until(std::min({deadline, pause, next_sample, next_watch}))) {
        Order order;
        if (read(k_control_fd, &order, sizeof order) != sizeof order) return false;
        break;
      }
      reap();
      if (m_report.ending != Ending::running) break;
      if (now() >= next_sample) {
        m_sampler.interrupt_all();
        next_sample = now() + sample_interval;
      }
      if (now() >= next_watch) watch_memory();
      if (now() >= deadline) m_report.ending = Ending::timed_out;
    }
    m_report.wall += (m_report.ending == Ending::running ? stop_all() : now()) - start;
    m_report.cpu = 0;
    for (const Task& task : m_stopped) m_report.cpu += task.cpu;
    return m_command > 0;
  }

  // False if there is an order to read.
  [[nodiscard]] bool wait_until(double moment) {
    const double seconds = std::max(0.0, moment - now());
    const timespec wait{static_cast<time_t>(seconds), static_cast<long>(std::fmod(seconds, 1) * 1e9)};
    std::array<pollfd, 4> events{{{k_control_fd, POLLIN, 0},
                                  {m_child_signals, POLLIN, 0},
                                  {k_sockets_fd, POLLIN, 0},
                                  {m_broker.descriptor(), POLLIN, 0}}};
    ppoll(events.data(), events.size(), &wait, nullptr);
    if (events[3].revents != 0) m_broker.serve();
    if (events[2].revents != 0 && !hand_over_socket(k_sockets_fd)) return false;
    signalfd_siginfo signal{};
    if (events[1].revents != 0 && read(m_child_signals, &signal, sizeof signal) < 0) return true;
    return events[0].revents == 0;
  }

  void reap() {
    int status = 0;
    for (int pid = 0; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
      if (WIFSTOPPED(status)) {
        m_sampler.on_stop(pid, status);
      } else if (pid == m_command ? !hands_over(status) : m_has_heirs && !has_children()) {
        m_report.ending = WIFEXITED(status) ? Ending::exited : Ending::signalled;
        m_report.code = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
      }
    }
  }

  static bool has_children() {
    siginfo_t any{};
    return waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
  }

  // A service's command may succeed and leave the work to its children, or to a server that `stop` ends.
  bool hands_over(int status) {
    if (!m_job.header.is_service || status != 0) return false;
    m_has_heirs = has_children();
    return m_has_heirs || m_job.stop != nullptr;
  }

  void run_stop_command() {
    if (m_command <= 0 || m_job.stop == nullptr || std::exchange(m_has_stopped, true)) return;
    signal_all(SIGCONT);
    const std::array<const char*, 4> arguments{"/bin/sh", "-c", m_job.stop, nullptr};
    const int child = m_broker.start(arguments.data());
    for (const double give_up = now() + k_seconds_to_stop; child > 0 && now() < give_up;) {
      // It may be waiting for another to go, so all are reaped.
      const int ended = waitpid(-1, nullptr, WNOHANG | __WALL);
      if (ended == child) return;
      if (pollfd call{m_broker.descriptor(), POLLIN, 0}; ended <= 0 && poll(&call, 1, 2) > 0) m_broker.serve();
    }
  }

  void hand_over_samples() {
    const std::string samples = std::exchange(m_sampler, {}).text();
    m_report.collected = write(k_artifact_fd, samples.data(), samples.size()) >= 0;
  }

  void watch_memory() {
    m_next_watch += k_watch_interval;
    const std::vector<int> processes = descendants();
    double files = 0;
    if (struct statvfs disk{};
        m_job.header.confinement == Confinement::namespaces && statvfs(k_memory_disk, &disk) == 0)
      files = static_cast<double>((disk.f_blocks - disk.f_bfree) * disk.f_frsize);
    Memory memory = memory_of(processes, false);
    const auto is_too_much = [&] { return memory.own + std::max(memory.shared, files) > m_job.header.memory; };
    // The slow count disturbs the command, so it is made only when the quick one is well above any before.
    const bool has_grown = memory.own + memory.shared > 1.03 * m_quick_peak;
    if (has_grown) m_quick_peak = memory.own + memory.shared;
    if (processes.size() > 2 && (has_grown || is_too_much())) memory = memory_of(processes, true);
    if (has_grown) m_report.peak_memory = std::max(m_report.peak_memory, memory.own + memory.shared);
    if (is_too_much()) m_report.ending = Ending::out_of_memory;
    if (processes.size() > k_most_processes) m_report.ending = Ending::too_many_processes;
  }

  // Returns the moment by which nothing was running any more.
  double stop_all() {
    const double give_up = now() + 0.1;
    while (true) {
      signal_all(SIGSTOP);
      usleep(20);  // lets a thread on this core take its signal
      const double moment = now();
      m_stopped = tasks_of(descendants());
      if (std::ranges::none_of(m_stopped, &Task::runnable) || moment > give_up) return moment;
    }
  }

  void look_for_escape() {
    double worked = 0;
    for (const Task& task : tasks_of(descendants())) {
      const auto before = std::ranges::find(m_stopped, task.thread, &Task::thread);
      worked += task.cpu - (before == m_stopped.end() ? 0 : before->cpu);
    }
    m_stolen += worked;
  }

  void end_all() {
    run_stop_command();
    while (waitpid(-1, nullptr, WNOHANG | __WALL) >= 0) {
      signal_all(SIGKILL);
      waitpid(-1, nullptr, __WALL);
    }
  }

  void finish() {
    end_all();
    rusage usage{};
    getrusage(RUSAGE_CHILDREN, &usage);
    m_report.system = seconds_of(usage.ru_stime);
    m_report.cpu = seconds_of(usage.ru_utime) + m_report.system;
    m_report.peak_memory = std::max(m_report.peak_memory, 1024.0 * static_cast<double>(usage.ru_maxrss));
    m_report.escaped = m_stolen > 0.001 + 0.02 * m_report.wall;
    if (m_job.header.sample_interval > 0) {
      hand_over_samples();
    } else if (m_job.collect != nullptr) {
      collect();
    }
    const std::string written = files_written_since(m_mark, m_job, m_territory);
    m_report.written_bytes = std::max(0L, write(k_artifact_fd, written.data(), written.size()));
  }

  void collect() {
    const Object result(m_job.collect, true);
    if (!m_territory.may_change(result.path)) return;  // a link to what the command itself cannot read
    const int file = open(result.handle().c_str(), O_RDONLY | O_NONBLOCK);
    struct stat facts {};
    if (file < 0 || fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode)) return;
    if (static_cast<double>(facts.st_size) > m_job.header.artifact_bytes) {
      m_report.ending = Ending::flooded;
      return;
    }
    while (sendfile(k_artifact_fd, file, nullptr, 1 << 30) > 0) {
    }
    m_report.collected = true;
  }

  const Job& m_job;
  const Territory& m_territory;
  Broker m_broker;
  Report m_report;
  Sampler m_sampler;
  std::vector<Task> m_stopped;
  timespec m_mark{};  // just before the command started
  int m_command = 0;
  int m_child_signals = -1;
  bool m_has_heirs = false;
  bool m_has_stopped = false;
  double m_next_watch = k_watch_interval;  // on the command's own clock
  double m_quick_peak = 0;
  double m_stolen = 0;  // CPU seconds used while stopped
};

int supervise() {
  Job job;
  if (!read_job(job) || (job.header.confinement == Confinement::namespaces && job.spill.empty())) return 2;
  // Where memory runs out before the limit is noticed, the kernel should pick the command and not its neighbours.
  if (const int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC); score >= 0) dprintf(score, "1000");
  prctl(PR_SET_NAME, "arbor-init");
  if (job.header.confinement == Confinement::namespaces) enter_namespaces(job);
  if (job.header.confinement != Confinement::none) drop_capabilities(job.header.confinement);
  prctl(PR_SET_DUMPABLE, 0);  // keeps the command from this process's memory and descriptors
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  for (const int fd : {k_control_fd, k_job_fd, k_artifact_fd, k_sockets_fd, k_program_fd})
    fcntl(fd, F_SETFD, FD_CLOEXEC);
  const rlimit no_cores{0, 0};
  setrlimit(RLIMIT_CORE, &no_cores);
  keep_to_cores(job.header.cores);
  if (chdir(job.folder) != 0) {
    dprintf(STDERR_FILENO, "cannot enter %s: %s\n", job.folder, std::strerror(errno));
    return 2;
  }
  Territory territory(job);
  if (job.collect != nullptr && territory.may_change(Object(job.collect, false).path)) unlink(job.collect);
  if (job.collect != nullptr && access(job.collect, F_OK) == 0) {
    dprintf(STDERR_FILENO, "cannot remove the old %s, so a new one could not be told from it\n", job.collect);
    return 2;
  }
  Supervisor(job, territory).serve();
  return 0;
}

}  // namespace
}  // namespace arbor::init

int main() {
  return arbor::init::supervise();
}
