#include "exec/init/sockets.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace arbor::init {

bool hand_over_socket(int channel) {
  char request = 0;
  if (read(channel, &request, 1) != 1) return false;
  const int fresh = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  iovec content{&request, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof fresh)> rights{};
  msghdr message{.msg_iov = &content, .msg_iovlen = 1};
  if (fresh >= 0) {
    message.msg_control = rights.data();
    message.msg_controllen = rights.size();
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof fresh);
    std::memcpy(CMSG_DATA(header), &fresh, sizeof fresh);
  }
  const bool sent = sendmsg(channel, &message, MSG_NOSIGNAL) == 1;
  close(fresh);
  return sent;
}

}  // namespace arbor::init
