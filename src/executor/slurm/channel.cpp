#include "executor/slurm/channel.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/error.h"
#include "base/interrupt.h"

namespace arbor {
namespace {

std::vector<char*> pointers_to(Strings& texts) {
  std::vector<char*> pointers;
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Channel::Channel(Strings words, const Environment& environment, const fs::path& log) {
  Strings variables;
  for (const auto& [name, value] : environment) variables.push_back(fmt::format("{}={}", name, value));
  const std::vector<char*> arguments = pointers_to(words);
  const std::vector<char*> entries = pointers_to(variables);
  const Descriptor errors(open(log.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  std::array ends{-1, -1};
  if (!errors || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw system_error("start " + words[0]);
  m_socket = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  m_pid = fork();
  if (m_pid < 0) throw system_error("start " + words[0]);
  if (m_pid > 0) return;
  setsid();  // Ctrl-C is for Arbor
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  dup2(theirs.get(), STDIN_FILENO);
  dup2(theirs.get(), STDOUT_FILENO);
  dup2(errors.get(), STDERR_FILENO);
  closefrom(STDERR_FILENO + 1);
  execve(arguments[0], arguments.data(), entries.data());
  _exit(127);
}

Channel::~Channel() {
  for (const int signal : {SIGTERM, SIGKILL}) {
    if (m_pid > 0) kill(m_pid, signal);
    await_end(5);
  }
}

void Channel::await_end(double seconds) {
  constexpr int k_step_ms = 10;
  shutdown(m_socket.get(), SHUT_WR);
  for (int waited = 0; m_pid > 0 && waited < 1000 * seconds; waited += k_step_ms) {
    if (waitpid(m_pid, nullptr, WNOHANG) != 0) m_pid = 0;
    if (m_pid > 0) poll(nullptr, 0, k_step_ms);
  }
}

bool Channel::send(const std::string& line) {
  const std::string whole = line + "\n";
  for (std::string_view rest = whole; !rest.empty();) {
    stop_if_interrupted();
    if (pollfd room{m_socket.get(), POLLOUT, 0}; poll(&room, 1, 200) <= 0) continue;
    const ssize_t sent = ::send(m_socket.get(), rest.data(), rest.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && errno != EAGAIN && errno != EINTR) return false;
    rest.remove_prefix(static_cast<size_t>(std::max<ssize_t>(sent, 0)));
  }
  return true;
}

bool Channel::speaks_within(double seconds) const {
  stop_if_interrupted();
  pollfd news{m_socket.get(), POLLIN, 0};
  return contains(m_received, "\n") || poll(&news, 1, static_cast<int>(1000 * seconds)) > 0;
}

std::optional<std::string> Channel::receive() {
  size_t end = m_received.find('\n');
  while (end == std::string::npos) {
    stop_if_interrupted();
    if (pollfd news{m_socket.get(), POLLIN, 0}; poll(&news, 1, 200) <= 0) continue;
    std::array<char, 65536> buffer;
    const ssize_t count = TEMP_FAILURE_RETRY(read(m_socket.get(), buffer.data(), buffer.size()));
    if (count <= 0) return std::nullopt;
    m_received.append(buffer.data(), static_cast<size_t>(count));
    end = m_received.find('\n', m_received.size() - static_cast<size_t>(count));
  }
  std::string line = m_received.substr(0, end);
  m_received.erase(0, end + 1);
  return line;
}

}  // namespace arbor
