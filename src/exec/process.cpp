#include "exec/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <span>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/resources.h"
#include "exec/cgroup.h"
#include "exec/spawn.h"

namespace arbor {
namespace {

constexpr size_t k_tail = 200'000;  // of a service's output

// Run from memory, it needs no disk space and no mount that allows programs.
const Descriptor& init_program() {
  static const Descriptor program = [] {
    Descriptor file = memory_file(resources().at("arbor-init"));
    fcntl(file.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL);
    return file;
  }();
  return program;
}

std::string serialise(const Job& job) {
  const init::JobHeader header{
      job.seconds,    job.memory,         job.collect_bytes, job.sample_interval,   job.cores,
      job.is_service, job.watches_deeply, job.walls.kind,    job.walls.has_network, job.walls.open_port};
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof header);
  const auto add = [&](char tag, const std::string& text) { bytes.append(1, tag).append(text).append(1, '\0'); };
  for (const std::string& argument : job.arguments) add(init::k_argument, argument);
  for (const auto& [name, value] : job.environment) add(init::k_variable, fmt::format("{}={}", name, value));
  for (const Mount& mount : job.walls.mounts) {
    add(init::k_mount, fmt::format("{}{}", static_cast<int>(mount.kind), mount.target.string()));
    for (const fs::path& source : mount.sources) add(init::k_source, source);
  }
  for (const std::string& path : job.walls.readable) add(init::k_readable, path);
  for (const std::string& path : job.walls.writable) add(init::k_writable, path);
  for (const std::string& path : job.walls.listable) add(init::k_listable, path);
  for (const std::string& path : job.walls.shared) add(init::k_shared, path);
  add(init::k_spill, job.walls.spill);
  for (const std::string& folder : job.watched) add(init::k_watch, folder);
  add(init::k_folder, job.folder);
  if (!job.collect.empty()) add(init::k_collect, job.collect);
  if (!job.stop.empty()) add(init::k_stop, job.stop);
  return bytes;
}

std::map<std::string, std::string> written_files(std::string_view records) {
  const auto take = [&](size_t size, size_t gap) {
    std::string part(records.substr(0, size));
    records.remove_prefix(std::min(part.size() + gap, records.size()));
    return part;
  };
  std::map<std::string, std::string> files;
  while (!records.empty()) {
    const std::string path = take(records.find('\0'), 1);
    files[path] = take(std::stoul(take(records.find('\0'), 1)), 0);
  }
  return files;
}

// Returns the end to write to. The pipe is roomy, as a stop in the middle of a blocked write would cut the write short.
Descriptor open_pipe(Descriptor& reader) {
  std::array ends{-1, -1};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw system_error("start a command");
  reader = Descriptor(ends[0]);
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  fcntl(ends[0], F_SETPIPE_SZ, 1 << 20);
  return out_of_the_way(ends[1]);
}

// Returns the other end.
Descriptor open_channel(Descriptor& own) {
  std::array ends{-1, -1};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) throw system_error("start a command");
  own = Descriptor(ends[0]);
  return out_of_the_way(ends[1]);
}

}  // namespace

Process::Process(const Job& job)
    : m_artifact(memory_file("")), m_output_limit(job.output), m_keeps_only_tail(job.is_service) {
  stop_if_interrupted();
  {
    const Descriptor control = open_channel(m_control);
    const Descriptor sockets = open_channel(m_sockets);
    const Descriptor input = memory_file(job.input);
    const Descriptor out = open_pipe(m_out);
    const Descriptor err = open_pipe(m_err);
    const Descriptor description = memory_file(serialise(job));
    m_pid = spawn({fmt::format("/proc/self/fd/{}", init::k_program_fd)},
                  {input.get(), out.get(), err.get(), control.get(), description.get(), m_artifact.get(), sockets.get(),
                   init_program().get()});
  }
  try {
    await_report();
  } catch (...) {
    end();
    throw;
  }
}

Process::~Process() {
  end();
}

void Process::end() {
  m_control = Descriptor();
  if (m_pid != 0) waitpid(std::exchange(m_pid, 0), nullptr, 0);
}

void Process::drain(const Descriptor& pipe, std::string& text) {
  std::array<char, 65536> buffer;
  ssize_t taken = 0;
  for (ssize_t count = 0; (count = read(pipe.get(), buffer.data(), buffer.size())) > 0;) {
    if (m_keeps_only_tail) {
      if (text.size() > 2 * k_tail) text.erase(0, text.size() - k_tail);
      text.append(buffer.data(), static_cast<size_t>(count));
      if ((taken += count) > 1 << 20) return;  // a flood must not keep the caller here
      continue;
    }
    if (static_cast<double>(m_result.out.size() + m_result.err.size()) + static_cast<double>(count) > m_output_limit) {
      m_result.ending = Ending::flooded;
      return;
    }
    // Room for all of it at once: untouched pages cost nothing, while growing by copies would double the peak.
    if (text.size() > (1U << 20)) text.reserve(static_cast<size_t>(std::min(m_output_limit, 256e6)));
    text.append(buffer.data(), static_cast<size_t>(count));
  }
}

void Process::await_report(std::function<bool()> should_stop) {
  std::array<pollfd, 3> events{{{m_control.get(), POLLIN, 0}, {m_out.get(), POLLIN, 0}, {m_err.get(), POLLIN, 0}}};
  while (events[0].revents == 0) {
    stop_if_interrupted();
    if (should_stop && should_stop()) {
      const init::Order stop{-1};
      send(m_control.get(), &stop, sizeof stop, MSG_NOSIGNAL);
      should_stop = {};
    }
    if (poll(events.data(), events.size(), should_stop ? 50 : 200) <= 0) continue;
    drain(m_out, m_result.out);
    drain(m_err, m_result.err);
    if (m_result.ending == Ending::flooded) return;
    for (pollfd& pipe : std::span(events).subspan(1)) {
      if ((pipe.revents & POLLHUP) != 0) pipe.fd = -1;
    }
  }
  init::Report report;
  ssize_t size = recv(m_control.get(), &report, sizeof report, 0);
  // A stop that came too late, and was never read, shows as a reset in front of the last report.
  if (size < 0 && errno == ECONNRESET) size = recv(m_control.get(), &report, sizeof report, 0);
  if (size != sizeof report) {
    end();
    drain(m_err, m_result.err);
    stop_if_interrupted();
    throw Error(Fault::machine, "cannot run a command: {}",
                m_result.err.empty() ? "its supervisor was killed" : last_lines(m_result.err, 3));
  }
  static_cast<init::Report&>(m_result) = report;
}

bool Process::advance(double slice) {
  if (m_result.ending != Ending::running) return false;
  const init::Order order{slice};
  if (!std::exchange(m_is_resumed, false))
    send(m_control.get(), &order, sizeof order, MSG_NOSIGNAL);  // a failure shows as a missing report
  await_report();
  return m_result.ending == Ending::running;
}

bool Process::advance_until(const std::function<bool()>& should_stop) {
  if (m_result.ending != Ending::running) return false;
  resume();
  m_is_resumed = false;
  await_report(should_stop);
  return m_result.ending == Ending::running;
}

void Process::resume(double sample_interval) {
  if (m_result.ending != Ending::running || std::exchange(m_is_resumed, true)) return;
  const init::Order order{init::k_open_ended, sample_interval};
  send(m_control.get(), &order, sizeof order, MSG_NOSIGNAL);
}

bool Process::is_running() {
  drain(m_out, m_result.out);
  drain(m_err, m_result.err);
  if (m_result.ending != Ending::running) return false;
  if (pollfd report{m_control.get(), POLLIN, 0}; m_is_resumed && poll(&report, 1, 0) > 0) advance(0);
  return m_result.ending == Ending::running;
}

bool Process::pause() {
  return m_is_resumed ? advance_until([] { return true; }) : m_result.ending == Ending::running;
}

std::string Process::take_samples() {
  lseek(m_artifact.get(), 0, SEEK_SET);
  std::string samples = read_all(m_artifact);
  if (lseek(m_artifact.get(), 0, SEEK_SET) != 0 || ftruncate(m_artifact.get(), 0) != 0)
    throw system_error("read samples");
  return samples;
}

Descriptor Process::open_socket() {
  const std::lock_guard lock(m_sockets_mutex);
  return Descriptor(send(m_sockets.get(), "", 1, MSG_NOSIGNAL) == 1 ? init::receive_descriptor(m_sockets.get()) : -1);
}

Finished Process::finish() {
  advance(0);
  end();
  lseek(m_artifact.get(), 0, SEEK_SET);
  if (m_result.collected || m_result.written_bytes > 0) m_result.artifact = read_all(m_artifact);
  const size_t artifact_bytes = m_result.artifact.size() - static_cast<size_t>(m_result.written_bytes);
  m_result.written = written_files(std::string_view(m_result.artifact).substr(artifact_bytes));
  m_result.artifact.resize(artifact_bytes);
  return std::move(m_result);
}

Finished run(const Job& job) {
  return Process(job).finish();
}

Environment host_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals != std::string_view::npos) environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return environment;
}

int available_cores() {
  cpu_set_t cores;
  const double allowed = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  return static_cast<int>(std::clamp(cgroup_limits().cores, 1.0, allowed));  // more threads would be throttled
}

}  // namespace arbor
