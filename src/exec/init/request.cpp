#include "exec/init/request.h"

#include <fcntl.h>

#include <climits>

namespace arbor::init {

// Not by process_vm_readv, which some containers refuse.
std::string Request::bytes(int argument, size_t size) const {
  const Descriptor memory(open(("/proc/" + std::to_string(call.pid) + "/mem").c_str(), O_RDONLY | O_CLOEXEC));
  std::string content(size, '\0');
  const ssize_t count = pread(memory, content.data(), size, static_cast<off_t>(word(argument)));
  content.resize(count < 0 ? 0 : static_cast<size_t>(count));
  return content;
}

std::optional<std::string> Request::text(int argument) const {
  const std::string content = bytes(argument, PATH_MAX);
  const size_t end = content.find('\0');
  return end == std::string::npos ? std::nullopt : std::optional(content.substr(0, end));
}

std::string Request::route(int folder, const std::string& path) const {
  const std::string caller = "/proc/" + std::to_string(call.pid);
  if (is_within(path, "/dev/fd")) return caller + path.substr(std::strlen("/dev"));
  if (path == "/dev/stdin") return caller + "/fd/0";
  for (const std::string_view own : {"/proc/self", "/proc/thread-self"}) {
    if (is_within(path, own)) return caller + path.substr(own.size());
  }
  if (path.starts_with('/')) return path;
  const std::string start = caller + (folder == AT_FDCWD ? "/cwd" : "/fd/" + std::to_string(folder));
  return path.empty() ? start : joined(start, path);
}

}  // namespace arbor::init
