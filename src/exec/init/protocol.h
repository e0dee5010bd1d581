#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstring>

// What Arbor and arbor-init say to each other. arbor-init starts one command, times it, holds it to its limits and
// leaves nothing of it behind. It ends the command as soon as Arbor's end of the control socket closes.
namespace arbor::init {

constexpr int k_control_fd = 3;   // Orders in, Reports out; the first Report says that it is ready
constexpr int k_job_fd = 4;       // a JobHeader, then NUL-ended items, each tagged by its first character
constexpr int k_artifact_fd = 5;  // gets the collected file, or the samples
constexpr int k_sockets_fd = 6;   // each byte that comes in is answered with a TCP socket of the sandbox's network
constexpr int k_program_fd = 7;   // arbor-init itself

constexpr char k_argument = 'a';
constexpr char k_variable = 'e';
constexpr char k_folder = 'd';    // where the command starts
constexpr char k_collect = 'f';   // a file that is removed before the command and handed over after it
constexpr char k_watch = 'w';     // a folder whose newly written files are handed over
constexpr char k_stop = 's';      // a shell command that is run last, however the command or Arbor ends
constexpr char k_mount = 'M';     // then a MountKind's digit and the target
constexpr char k_source = 'S';    // of the last mount, the lowest first
constexpr char k_readable = 'r';  // under Landlock
constexpr char k_writable = 'W';  // likewise
constexpr char k_listable = 'l';  // likewise, though the files in it are not readable
constexpr char k_shared = 'c';    // a folder with hard links to the user's data, which is copied before it is changed
constexpr char k_spill = 'p';  // a folder on disk, for the layers that vanish, if the kernel cannot keep them in memory

enum class Confinement {
  none,
  namespaces,  // the command has its own mounts, processes and network
  landlock,    // it has the host's, and Landlock and a seccomp filter keep it from them
};

enum class MountKind {
  read_only,  // sources[0]
  writable,   // sources[0]
  throwaway,  // the sources, lowest first, under a layer that vanishes with the command
  layered,    // the same, but writes stay in the last source
  alias,      // what the command sees at sources[0]
  empty,      // a new folder in memory
  hidden,     // nothing, if there is anything to hide
};

struct JobHeader {
  double seconds = 0;
  double memory = 0;
  double artifact_bytes = 0;
  double sample_interval = 0;   // 0: no sampling
  int cores = 0;                // run on just this many; 0: on all
  bool is_service = false;      // it lasts while anything that it started does
  bool watches_deeply = false;  // written files are sought in old subfolders too
  Confinement confinement = Confinement::none;
  bool has_network = false;  // the host's
  int open_port = 0;         // on the host's loopback, which a command under Landlock may connect to
};

constexpr double k_open_ended = 1e9;  // a slice that lasts until Arbor ends it

// One with a negative slice ends the present slice at once, and is ignored between slices.
struct Order {
  double slice = 0;            // run this long, then stop every process; 0: run to the end
  double sample_interval = 0;  // for this slice of a service
};

enum class Ending { running, exited, signalled, timed_out, out_of_memory, too_many_processes, flooded };

struct Report {
  Ending ending = Ending::running;
  int code = 0;     // the exit status or the signal
  double wall = 0;  // while it was allowed to run
  double cpu = 0;
  double system = 0;  // the part of `cpu` in the kernel
  double peak_memory = 0;
  bool escaped = false;  // it worked while it should have stood still
  bool collected = false;
  long written_bytes = 0;  // at the artifact's end: for each written file its path, NUL, its length, NUL, its content
};

// Takes one byte from `channel`, and returns the descriptor that came with it, or -1.
inline int receive_descriptor(int channel) {
  char byte = 0;
  int received = -1;
  iovec content{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof received)> rights{};
  msghdr message{.msg_iov = &content, .msg_iovlen = 1, .msg_control = rights.data(), .msg_controllen = rights.size()};
  if (TEMP_FAILURE_RETRY(recvmsg(channel, &message, MSG_CMSG_CLOEXEC)) != 1) return -1;
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message)) std::memcpy(&received, CMSG_DATA(header), sizeof received);
  return received;
}

}  // namespace arbor::init
