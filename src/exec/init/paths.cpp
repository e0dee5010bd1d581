#include "exec/init/paths.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstring>

namespace arbor::init {

Descriptor::~Descriptor() {
  if (m_fd >= 0) close(m_fd);
}

Object::Object(const std::string& name, bool follows_link)
    : file(open(name.c_str(), O_PATH | O_CLOEXEC | (follows_link ? 0 : O_NOFOLLOW))), error(file < 0 ? errno : 0) {
  if (error == 0) path = link_target(handle());
}

std::string joined(const std::string& folder, const std::string& name) {
  return folder.ends_with('/') ? folder + name : folder + "/" + name;
}

bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/' || folder == "/");
}

bool exists(const std::string& path) {
  struct stat facts {};
  return lstat(path.c_str(), &facts) == 0;
}

bool is_folder(const std::string& path) {
  struct stat facts {};
  return stat(path.c_str(), &facts) == 0 && S_ISDIR(facts.st_mode);
}

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  DIR* listing = opendir(folder.c_str());
  if (listing == nullptr) return names;
  while (const dirent* entry = readdir(listing)) {
    if (const std::string_view name = entry->d_name; name != "." && name != "..") names.emplace_back(name);
  }
  closedir(listing);
  return names;
}

std::string link_target(const std::string& path) {
  std::array<char, PATH_MAX> text;
  const ssize_t size = readlink(path.c_str(), text.data(), text.size());
  return {text.data(), size < 0 ? 0 : static_cast<size_t>(size)};
}

void remove_tree(const std::string& path) {
  struct stat facts {};
  if (lstat(path.c_str(), &facts) == 0 && S_ISDIR(facts.st_mode)) {
    chmod(path.c_str(), S_IRWXU);
    for (const std::string& name : names_in(path)) remove_tree(joined(path, name));
  }
  std::remove(path.c_str());
}

int insist(long result, const std::string& action) {
  if (result >= 0) return static_cast<int>(result);
  dprintf(STDERR_FILENO, "cannot %s: %s\n", action.c_str(), std::strerror(errno));
  _exit(126);
}

}  // namespace arbor::init
