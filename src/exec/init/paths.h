#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

// The little of a file system library that arbor-init needs. It starts for each run, so it stays small.
namespace arbor::init {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : m_fd(fd) {}
  Descriptor(Descriptor&& other) noexcept : m_fd(std::exchange(other.m_fd, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(m_fd, other.m_fd);
    return *this;
  }
  ~Descriptor();

  operator int() const { return m_fd; }  // NOLINT(google-explicit-constructor): it goes into system calls

 private:
  int m_fd = -1;
};

// A file or folder that is held, so that nobody can put another in its place between a check and an action.
struct Object {
  Object(const std::string& name, bool follows_link);

  // A path that leads to it, whatever is renamed.
  [[nodiscard]] std::string handle() const { return "/proc/self/fd/" + std::to_string(file); }

  Descriptor file;
  int error = 0;     // if it cannot be found
  std::string path;  // without links
};

std::string joined(const std::string& folder, const std::string& name);
// Whether `path` is `folder` or lies below it. Both must be normal.
bool is_within(std::string_view path, std::string_view folder);
// Whether there is anything, even a dangling link.
bool exists(const std::string& path);
bool is_folder(const std::string& path);
std::vector<std::string> names_in(const std::string& folder);
std::string link_target(const std::string& path);
// Follows no link.
void remove_tree(const std::string& path);

// Ends this process, with the last system call's error, unless `result` says that the call has succeeded.
int insist(long result, const std::string& action);

}  // namespace arbor::init
