#include "base/files.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <future>
#include <vector>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "base/units.h"

namespace arbor {

Descriptor::~Descriptor() {
  if (m_fd >= 0) close(m_fd);
}

std::string read_all(const Descriptor& file, size_t most) {
  std::string bytes;
  std::array<char, 65536> buffer;
  while (bytes.size() <= most) {
    // A pipe or a terminal may say nothing for ever.
    for (pollfd input{file.get(), POLLIN, 0}; file && poll(&input, 1, 100) <= 0;) stop_if_interrupted();
    const ssize_t count = read(file.get(), buffer.data(), buffer.size());
    if (count == 0) break;
    if (count < 0) throw system_error("read a file");
    bytes.append(buffer.data(), static_cast<size_t>(count));
  }
  return bytes;
}

void write_all(const Descriptor& file, std::string_view bytes, const std::string& name) {
  while (!bytes.empty()) {
    const ssize_t count = write(file.get(), bytes.data(), bytes.size());
    if (count < 0) throw system_error("write " + name);
    bytes.remove_prefix(static_cast<size_t>(count));
  }
}

std::string read_file(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw system_error("read " + path.string());
  return read_all(file);
}

Descriptor open_user_file(const fs::path& path) {
  // A named pipe's writer is waited for in read_all, where an interrupt is heeded.
  Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file || fs::is_directory(path)) {
    throw Error(Fault::usage, "cannot read {}: {}. Check the path", path.string(),
                std::strerror(file ? EISDIR : errno));
  }
  return file;
}

std::string read_user_file(const fs::path& path, size_t most) {
  const Descriptor file = open_user_file(path);
  const bool too_large = fs::is_regular_file(path) && fs::file_size(path) > most;
  std::string bytes = too_large ? "" : read_all(file, most);
  if (too_large || bytes.size() > most) {
    throw Error(Fault::usage, "{} is larger than the limit of {}. Check that it is the file you meant", path.string(),
                format_bytes(static_cast<double>(most)));
  }
  return bytes;
}

std::string read_user_text(const fs::path& path, size_t most) {
  const std::string bytes = read_user_file(path, most);
  if (bytes.find('\0') != std::string::npos)
    throw Error(Fault::usage, "{} holds a NUL byte, so it is not UTF-8 text. Save it as UTF-8", path.string());
  return decode_text(bytes);
}

void write_file(const fs::path& path, std::string_view bytes, bool executable) {
  fs::create_directories(path.parent_path());
  const std::string draft = fmt::format("{}.{}.new", path.string(), getpid());
  unlink(draft.c_str());
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, executable ? 0777 : 0666));
  if (!file) throw system_error("write " + path.string());
  give_to_owner_of(path, draft);
  try {
    write_all(file, bytes, path.string());
    fs::rename(draft, path);
  } catch (...) {
    unlink(draft.c_str());
    throw;
  }
}

void give_to_owner_of(const fs::path& model, const fs::path& path) {
  struct stat facts {};
  if (geteuid() != 0 || lstat(path.c_str(), &facts) != 0 || facts.st_uid != 0) return;
  if (lstat(model.c_str(), &facts) == 0 && facts.st_uid != 0)
    std::ignore = lchown(path.c_str(), facts.st_uid, facts.st_gid);
}

void remove_tree(const fs::path& path) {
  constexpr size_t k_files_to_a_thread = 500;
  constexpr size_t k_most_threads = 32;  // they mostly wait, as a disk may be told of each block that is freed
  if (!fs::is_directory(fs::symlink_status(path))) return void(fs::remove(path));
  std::vector<fs::path> folders{path};
  std::vector<std::string> files;
  for (size_t i = 0; i < folders.size(); ++i) {
    fs::permissions(folders[i], fs::perms::owner_all, fs::perm_options::add);
    for (const auto& entry : fs::directory_iterator(folders[i]))
      !entry.is_symlink() && entry.is_directory() ? folders.push_back(entry) : files.push_back(entry.path());
  }
  const size_t shares = std::min(files.size() / k_files_to_a_thread + 1, k_most_threads);
  std::vector<std::future<void>> work;
  for (size_t share = 0; share < shares; ++share) {
    work.push_back(
        std::async(shares > 1 ? std::launch::async | std::launch::deferred : std::launch::deferred, [&, share] {
          for (size_t i = files.size() * share / shares; i < files.size() * (share + 1) / shares; ++i)
            fs::remove(files[i]);
        }));
  }
  for (auto& part : work) part.get();
  while (!folders.empty()) {
    fs::remove(folders.back());
    folders.pop_back();
  }
}

bool is_within(const fs::path& path, const fs::path& folder) {
  const fs::path relative = path.lexically_normal().lexically_relative(folder.lexically_normal());
  return !relative.empty() && *relative.begin() != "..";
}

fs::path find_program(std::string_view name, std::string_view search_path) {
  for (const auto folder : split(search_path, ":")) {
    fs::path path = fs::path(folder) / name;
    std::error_code unreadable;
    if (access(path.c_str(), X_OK) == 0 && fs::is_regular_file(path, unreadable)) return path;
  }
  return {};
}

std::string environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace arbor
