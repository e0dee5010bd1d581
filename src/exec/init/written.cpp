#include "exec/init/written.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <tuple>

namespace arbor::init {
namespace {

constexpr size_t k_largest_handed_over = 1'000'000;
constexpr size_t k_most_handed_over = 32'000'000;

bool is_before(timespec one, timespec other) {
  return std::tie(one.tv_sec, one.tv_nsec) < std::tie(other.tv_sec, other.tv_nsec);
}

// A tool's own folder holds what it derives from the sources, and never a program's result.
bool is_cache(const std::string& folder, std::string_view name) {
  return name.starts_with('.') || name == "__pycache__" || name == "node_modules" ||
         access((folder + "/CACHEDIR.TAG").c_str(), F_OK) == 0 || access((folder + "/pyvenv.cfg").c_str(), F_OK) == 0;
}

// The file's content if it has at most `most` bytes, and else its length and FNV-1a digest.
std::string content_of(const std::string& path, size_t most) {
  const int file = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  std::string content;
  size_t size = 0;
  uint64_t digest = 14695981039346656037U;
  std::array<char, 65536> buffer{};
  for (ssize_t count = 0; (count = read(file, buffer.data(), buffer.size())) > 0;) {
    const std::string_view part(buffer.data(), static_cast<size_t>(count));
    for (const char byte : part) digest = (digest ^ static_cast<unsigned char>(byte)) * 1099511628211U;
    size += part.size();
    if (size <= most) content += part;
  }
  close(file);
  // The NUL marks it as no text.
  return size <= most ? content : std::to_string(size) + '\0' + std::to_string(digest);
}

struct Search {
  timespec mark;
  const Territory& territory;
  std::string records;

  // The command knows `folder` as `known_as`.
  void look_in(const std::string& folder, const std::string& known_as, bool deeply) {
    for (const std::string& name : names_in(folder)) {
      const std::string path = joined(folder, name);
      struct stat facts {};
      if (lstat(path.c_str(), &facts) != 0 || path == territory.temporary_folder()) continue;
      const bool is_new = !is_before(facts.st_ctim, mark) && territory.may_change(Object(path, false).path);
      if (S_ISDIR(facts.st_mode) && (deeply || is_new) && !is_cache(path, name))
        look_in(path, joined(known_as, name), deeply);
      if (!S_ISREG(facts.st_mode) || !is_new || (facts.st_mode & S_IXUSR) != 0) continue;
      const std::string content = content_of(path, records.size() < k_most_handed_over ? k_largest_handed_over : 0);
      records.append(joined(known_as, name)).append(1, '\0');
      records.append(std::to_string(content.size())).append(1, '\0').append(content);
    }
  }
};

}  // namespace

// Files get their times from the coarse clock, which lags by up to a tick.
timespec mark_file_time() {
  timespec exact{};
  clock_gettime(CLOCK_REALTIME, &exact);
  timespec coarse{};
  while (clock_gettime(CLOCK_REALTIME_COARSE, &coarse) == 0 && is_before(coarse, exact)) usleep(500);
  return coarse;
}

std::string files_written_since(timespec mark, const Job& job, const Territory& territory) {
  Search search{mark, territory};
  for (const char* folder : job.watched)
    search.look_in(folder, folder, job.header.watches_deeply && folder == job.watched.front());
  // Its name differs from run to run.
  if (std::ranges::any_of(job.watched, [](const char* folder) { return is_within(folder, "/tmp"); }))
    search.look_in(territory.temporary_folder(), "/tmp", false);
  return search.records;
}

}  // namespace arbor::init
