#include "exec/relay.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <list>
#include <vector>

#include "base/error.h"

namespace arbor {
namespace {

sockaddr_in loopback(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(static_cast<uint16_t>(port)), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

bool bind_to_loopback(const Descriptor& socket, int port) {
  const sockaddr_in address = loopback(port);
  return bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

// One direction of a connection.
struct Flow {
  Descriptor from;
  std::string unsent;
  bool is_over = false;

  void pass_to(const Descriptor& to) {
    std::array<char, 65536> buffer;
    if (unsent.empty() && !is_over) {
      const ssize_t count = recv(from.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
      if (count > 0) unsent.assign(buffer.data(), static_cast<size_t>(count));
      is_over = count == 0 || (count < 0 && errno != EAGAIN);
    }
    if (!unsent.empty()) {
      const ssize_t count = send(to.get(), unsent.data(), unsent.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      is_over = count < 0 && errno != EAGAIN;
      unsent.erase(0, is_over ? unsent.size() : static_cast<size_t>(std::max<ssize_t>(count, 0)));
    }
    if (is_over) shutdown(to.get(), SHUT_WR);
  }

  [[nodiscard]] pollfd awaited(const Descriptor& to) const {
    return unsent.empty() ? pollfd{is_over ? -1 : from.get(), POLLIN, 0} : pollfd{to.get(), POLLOUT, 0};
  }
};

using Connection = std::array<Flow, 2>;

void relay(const std::stop_token& stop, const Descriptor& listener, int port, const SocketSource& far) {
  std::list<Connection> connections;
  while (!stop.stop_requested()) {
    std::vector<pollfd> events{{listener.get(), POLLIN, 0}};
    for (const auto& [there, back] : connections)
      events.insert(events.end(), {there.awaited(back.from), back.awaited(there.from)});
    if (poll(events.data(), events.size(), 20) <= 0) continue;
    auto event = events.begin();
    for (auto& [there, back] : connections) {
      if ((++event)->revents != 0) there.pass_to(back.from);
      if ((++event)->revents != 0) back.pass_to(there.from);
    }
    std::erase_if(connections, [](const Connection& both) { return both[0].is_over && both[1].is_over; });
    if (events[0].revents == 0) continue;
    Connection fresh{Flow{Descriptor(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC))}, Flow{far()}};
    const int on = 1;
    for (const Flow& flow : fresh) setsockopt(flow.from.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (fresh[0].from && connect_to_loopback(fresh[1].from, port)) connections.push_back(std::move(fresh));
  }
}

}  // namespace

Descriptor host_socket() {
  return Descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
}

int free_port() {
  const Descriptor trial = host_socket();
  sockaddr_in address{};
  socklen_t size = sizeof address;
  if (!bind_to_loopback(trial, 0) || getsockname(trial.get(), reinterpret_cast<sockaddr*>(&address), &size) != 0)
    throw system_error("find a free port");
  return ntohs(address.sin_port);
}

bool connect_to_loopback(const Descriptor& socket, int port) {
  const timeval patience{5, 0};  // a listener whose queue is full never answers
  setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  const sockaddr_in address = loopback(port);
  return connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

Relay::Relay(Descriptor listener, int port, SocketSource far) {
  if (!bind_to_loopback(listener, port) || listen(listener.get(), SOMAXCONN) != 0)
    throw system_error("let a command reach the server");
  m_thread = std::jthread([listener = std::move(listener), port, far = std::move(far)](const std::stop_token& stop) {
    relay(stop, listener, port, far);
  });
}

}  // namespace arbor
