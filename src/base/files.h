#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace arbor {

namespace fs = std::filesystem;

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

  [[nodiscard]] int get() const { return m_fd; }
  explicit operator bool() const { return m_fd >= 0; }

 private:
  int m_fd = -1;
};

// Reads from the descriptor's position to its end, or until there is more than `most`.
std::string read_all(const Descriptor& file, size_t most = SIZE_MAX);
void write_all(const Descriptor& file, std::string_view bytes, const std::string& name);

std::string read_file(const fs::path& path);

// Opens a file that the user named. One that is missing or unreadable is a usage Error.
Descriptor open_user_file(const fs::path& path);

// Reads such a file. One of over `most` bytes is a usage Error too.
std::string read_user_file(const fs::path& path, size_t most);

// Reads it through decode_text. A binary file, or one in UTF-16, is a usage Error too.
std::string read_user_text(const fs::path& path, size_t most);

// Readers see the old content or the new, never a part. Makes the parent folders.
void write_file(const fs::path& path, std::string_view bytes, bool executable = false);

// Root in a container must not take a mounted repository's files from their user. For others this does nothing.
void give_to_owner_of(const fs::path& model, const fs::path& path);

// Removes a file or a folder, read-only folders included. Follows no links. A missing path is fine.
void remove_tree(const fs::path& path);

// Whether `path` is `folder` or lies below it, going by the names alone.
bool is_within(const fs::path& path, const fs::path& folder);

// The executable `name` on `search_path`, or an empty path.
fs::path find_program(std::string_view name, std::string_view search_path);

// The variable's value; empty where it is not set.
std::string environment_value(const char* name);

}  // namespace arbor
