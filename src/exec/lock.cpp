#include "exec/lock.h"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <unistd.h>

#include <array>

#include "base/error.h"
#include "base/text.h"

namespace arbor {

std::optional<Lock> Lock::take(const fs::path& state_folder, const std::string& campaign, const std::string& command) {
  const fs::path path = state_folder / "lock";
  Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!file) throw system_error("write " + path.string());
  struct flock whole {};
  whole.l_type = F_WRLCK;
  if (fcntl(file.get(), F_OFD_SETLK, &whole) != 0) {
    if (errno == EAGAIN || errno == EACCES) return std::nullopt;
    throw system_error("lock " + path.string());
  }
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  // Written over the old text, and not after truncating it, so that `clean` can take the lock on a full disk.
  write_all(file,
            fmt::format("{1}\n`arbor {2}` (process {0} on {3}, since {4:%F %R})\n{2}\n", getpid(), campaign, command,
                        host.data(), fmt::localtime(std::time(nullptr))),
            path.string());
  return Lock(std::move(file));
}

std::optional<Lock::Holder> Lock::holder(const fs::path& state_folder) {
  const Descriptor file(open((state_folder / "lock").c_str(), O_RDONLY | O_CLOEXEC));
  struct flock whole {};
  whole.l_type = F_WRLCK;
  if (!file || fcntl(file.get(), F_OFD_GETLK, &whole) != 0 || whole.l_type == F_UNLCK) return std::nullopt;
  const std::string text = read_all(file);
  const auto lines = split(text, "\n");
  if (lines.size() < 3) return Holder{.description = "another Arbor that is just starting"};
  return Holder{std::string(lines[0]), std::string(lines[1]), std::string(lines[2])};
}

}  // namespace arbor
