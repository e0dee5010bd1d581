#pragma once

#include <functional>
#include <thread>

#include "base/files.h"

namespace arbor {

// Makes an unconnected TCP socket in some network.
using SocketSource = std::function<Descriptor()>;

// One in Arbor's own.
Descriptor host_socket();

// A port that nothing on the host listens on.
int free_port();

// False if nothing listens on that loopback port.
bool connect_to_loopback(const Descriptor& socket, int port);

// While it lasts, a loopback port of one network leads to the same port of another.
class Relay {
 public:
  // `listener` is an unconnected socket of the first network. `far` is called on the relay's thread.
  Relay(Descriptor listener, int port, SocketSource far);

 private:
  std::jthread m_thread;
};

}  // namespace arbor
