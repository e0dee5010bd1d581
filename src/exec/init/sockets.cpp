#include "exec/init/sockets.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "exec/init/paths.h"

namespace arbor::init {

bool hand_over_socket(int channel) {
  char request = 0;
  if (read(channel, &request, 1) != 1) return false;
  return send_descriptor(channel, Descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)));
}

bool send_descriptor(int channel, int descriptor) {
  char byte = 0;
  iovec content{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof descriptor)> rights{};
  msghdr message{.msg_iov = &content, .msg_iovlen = 1};
  if (descriptor >= 0) {
    message.msg_control = rights.data();
    message.msg_controllen = rights.size();
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof descriptor);
    std::memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
  }
  return sendmsg(channel, &message, MSG_NOSIGNAL) == 1;
}

}  // namespace arbor::init
