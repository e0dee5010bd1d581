// A command under Landlock shares the host's network, and is kept to its own servers on loopback.

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <algorithm>
#include <cstddef>
#include <cstdio>

#include "exec/init/request.h"
#include "exec/init/tasks.h"

namespace arbor::init {
namespace {

constexpr uint32_t k_type_mask = 0xf;

// The kernel holds the socket to loopback, whatever address it is given later. UDP may name any receiver in each
// message, so such a socket serves only to ask about the network.
Reply make_socket(const Request& request) {
  const int family = request.number(0);
  if (family == AF_UNIX || family == AF_NETLINK) return Reply::go_on();
  const auto type = static_cast<int>(request.number(1) & k_type_mask);
  const int protocol = request.number(2);
  if (family != AF_INET && family != AF_INET6) return Reply::refuse(EAFNOSUPPORT);
  if (protocol != 0 && protocol != IPPROTO_TCP && protocol != IPPROTO_UDP) return Reply::refuse(EPROTONOSUPPORT);
  if (type != SOCK_STREAM && type != SOCK_DGRAM) return Reply::refuse(ESOCKTNOSUPPORT);
  Descriptor made(socket(family, request.number(1) | SOCK_CLOEXEC, protocol));
  if (made < 0 || setsockopt(made, SOL_SOCKET, SO_BINDTODEVICE, "lo", 3) != 0) return Reply::refuse(errno);
  if (type != SOCK_STREAM) shutdown(made, SHUT_WR);
  return Reply::with(std::move(made), (request.number(1) & SOCK_CLOEXEC) != 0);
}

struct Address {
  Address(const Request& request, int argument) {
    const std::string bytes =
        request.bytes(argument, std::min<size_t>(static_cast<uint32_t>(request.number(argument + 1)), sizeof storage));
    std::memcpy(&storage, bytes.data(), bytes.size());
    is_readable = bytes.size() >= sizeof storage.ss_family;
    if (storage.ss_family == AF_UNIX) name = bytes.substr(offsetof(sockaddr_un, sun_path));
    if (!name.starts_with('\0')) name.resize(std::strlen(name.c_str()));
  }

  [[nodiscard]] bool is_internet() const { return storage.ss_family == AF_INET || storage.ss_family == AF_INET6; }
  [[nodiscard]] bool is_file() const { return !name.empty() && name[0] != '\0'; }
  [[nodiscard]] int port() const { return ntohs(reinterpret_cast<const sockaddr_in&>(storage).sin_port); }

  // Loopback, or the wildcard.
  [[nodiscard]] bool is_local() const {
    uint32_t host = ntohl(reinterpret_cast<const sockaddr_in&>(storage).sin_addr.s_addr);
    if (storage.ss_family == AF_INET6) {
      const in6_addr& six = reinterpret_cast<const sockaddr_in6&>(storage).sin6_addr;
      if (!IN6_IS_ADDR_V4MAPPED(&six)) return IN6_IS_ADDR_LOOPBACK(&six) || IN6_IS_ADDR_UNSPECIFIED(&six);
      host = ntohl(six.s6_addr32[3]);
    }
    return host == INADDR_ANY || host >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }

  sockaddr_storage storage{};
  bool is_readable = false;
  std::string name;  // of a Unix socket
};

// The rows of a table in /proc/net, each as its fields.
std::vector<std::vector<std::string>> rows_of(const std::string& table) {
  std::vector<std::vector<std::string>> rows(1);
  bool is_in_field = false;
  for (const char letter : read_proc(getpid(), "net/" + table)) {
    if (letter == '\n') rows.emplace_back();
    const bool was_in_field = std::exchange(is_in_field, letter != ' ' && letter != '\n');
    if (is_in_field && !was_in_field) rows.back().emplace_back();
    if (is_in_field) rows.back().back() += letter;
  }
  return rows;
}

bool are_all_ours(const std::vector<std::string>& inodes) {
  return !inodes.empty() && std::ranges::all_of(inodes, holds_socket);
}

bool is_own_port(int port) {
  std::array<char, 8> ending{};
  std::snprintf(ending.data(), ending.size(), ":%04X", port);
  std::vector<std::string> listeners;
  for (const char* table : {"tcp", "tcp6"}) {
    for (const auto& row : rows_of(table)) {
      if (row.size() > 9 && row[3] == "0A" && row[1].ends_with(ending.data())) listeners.push_back(row[9]);
    }
  }
  return are_all_ours(listeners);
}

bool is_own_abstract_socket(std::string name) {
  constexpr std::string_view k_listening = "00010000";
  constexpr std::string_view k_datagrams = "0002";
  std::ranges::replace(name, '\0', '@');
  std::vector<std::string> listeners;
  for (const auto& row : rows_of("unix")) {
    if (row.size() == 8 && row[7] == name && (row[3] == k_listening || row[4] == k_datagrams))
      listeners.push_back(row[6]);
  }
  return are_all_ours(listeners);
}

template <int Argument>
Reply reach(const Request& request) {
  const Address address(request, Argument);
  if (!address.is_readable) return Reply::refuse(EFAULT);
  if (address.is_file()) {
    const Object socket(request.route(AT_FDCWD, address.name), true);
    return request.territory.may_change(socket.path) ? Reply::go_on()
                                                     : Reply::refuse(socket.error != 0 ? socket.error : ECONNREFUSED);
  }
  if (request.job.header.has_network) return Reply::go_on();
  if (!address.name.empty()) return is_own_abstract_socket(address.name) ? Reply::go_on() : Reply::refuse(ECONNREFUSED);
  if (!address.is_internet()) return Reply::go_on();
  if (!address.is_local()) return Reply::refuse(ENETUNREACH);
  const int port = address.port();
  if (port != request.job.header.open_port && !request.records.ports.contains(port) && !is_own_port(port))
    return Reply::refuse(ECONNREFUSED);
  request.records.ports.insert(port);
  return Reply::go_on();
}

Reply bind_socket(const Request& request) {
  const Address address(request, 1);
  if (!address.is_readable) return Reply::refuse(EFAULT);
  // Libraries then fall back on loopback, as they do in a network of their own.
  if (address.is_internet() && !request.job.header.has_network && !address.is_local())
    return Reply::refuse(EADDRNOTAVAIL);
  if (!address.is_file()) return Reply::go_on();
  const std::string route = request.route(AT_FDCWD, address.name);
  const size_t slash = route.rfind('/') + 1;
  const Object folder(route.substr(0, slash), true);
  if (folder.error != 0) return Reply::refuse(folder.error);
  const std::string path = joined(folder.path, route.substr(slash));
  if (request.territory.is_free(path)) request.territory.claim(path);
  return request.territory.may_change(path) ? Reply::go_on() : Reply::refuse(EACCES);
}

}  // namespace

Traps socket_traps(bool has_network) {
  Traps traps;
  if (!has_network) {
    traps.push_back({SYS_socket, make_socket});
    // This flag makes a send connect.
    for (const auto& [call, flags] : {std::pair{SYS_sendto, 3}, {SYS_sendmsg, 2}, {SYS_sendmmsg, 3}})
      traps.push_back({call, nullptr, {flags, MSG_FASTOPEN, MSG_FASTOPEN}, EOPNOTSUPP});
  }
  traps.insert(traps.end(),
               {{SYS_connect, reach<1>}, {SYS_sendto, reach<4>, {5, UINT32_MAX, 0, false}}, {SYS_bind, bind_socket}});
  return traps;
}

}  // namespace arbor::init
