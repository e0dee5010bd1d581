#include "exec/init/tasks.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <map>

#include "exec/init/paths.h"

namespace arbor::init {
namespace {

std::vector<int> numbered_entries(const std::string& folder) {
  std::vector<int> numbers;
  for (const std::string& name : names_in(folder)) {
    if (const long number = std::strtol(name.c_str(), nullptr, 10); number > 0)
      numbers.push_back(static_cast<int>(number));
  }
  return numbers;
}

// /proc/PID/stat from the state on. The name before it may hold any character.
std::string after_name(const std::string& stat) {
  const size_t end = stat.rfind(") ");
  return end == std::string::npos ? "? 0" : stat.substr(end + 2);
}

// Counted from the state.
constexpr int k_parent = 1;
constexpr int k_start = 19;

long field_of(const std::string& stat, int number) {
  const std::string fields = after_name(stat);
  size_t at = 0;
  while (number-- > 0) at = fields.find(' ', at) + 1;
  return std::strtol(fields.c_str() + at, nullptr, 10);
}

bool has_descriptor(const auto& fits) {
  for (const int process : descendants()) {
    for (const std::string& name : names_in("/proc/" + std::to_string(process) + "/fd")) {
      if (fits(process, name)) return true;
    }
  }
  return false;
}

double number_after(const std::string& text, const std::string& label) {
  const size_t at = text.find(label);
  return at == std::string::npos ? 0 : std::strtod(text.c_str() + at + label.size(), nullptr);
}

}  // namespace

std::string read_proc(int pid, const std::string& name) {
  const int file = open(("/proc/" + std::to_string(pid) + "/" + name).c_str(), O_RDONLY | O_CLOEXEC);
  std::string text;
  if (file < 0) return text;
  std::array<char, 4096> buffer;
  for (ssize_t count = 0; (count = read(file, buffer.data(), buffer.size())) > 0;) {
    text.append(buffer.data(), static_cast<size_t>(count));
  }
  close(file);
  return text;
}

std::vector<int> descendants() {
  std::vector<int> all = numbered_entries("/proc");
  if (getpid() == 1) {
    std::erase(all, 1);
    return all;
  }
  std::multimap<long, int> children;
  // Most of the host's processes are older than this one, and need not be read again.
  static const long own_start = field_of(read_proc(getpid(), "stat"), k_start);
  static std::vector<int> elders;
  const std::vector<int> known = std::exchange(elders, {});
  std::ranges::sort(all);
  for (const int pid : all) {
    const bool is_known = std::ranges::binary_search(known, pid);
    const std::string stat = is_known ? "" : read_proc(pid, "stat");
    if (is_known || (!stat.empty() && field_of(stat, k_start) < own_start)) {
      elders.push_back(pid);
    } else {
      children.emplace(field_of(stat, k_parent), pid);
    }
  }
  std::vector<int> family{getpid()};
  for (size_t i = 0; i < family.size(); ++i) {
    const auto [first, last] = children.equal_range(family[i]);
    for (auto child = first; child != last; ++child) family.push_back(child->second);
  }
  family.erase(family.begin());
  return family;
}

bool is_ours(int pid) {
  if (kill(pid, 0) != 0 && errno == ESRCH) return true;
  while ((pid = static_cast<int>(field_of(read_proc(pid, "stat"), k_parent))) > 0) {
    if (pid == getpid()) return true;
  }
  return false;
}

bool holds_socket(const std::string& inode) {
  return has_descriptor([&](int process, const std::string& name) {
    return link_target("/proc/" + std::to_string(process) + "/fd/" + name) == "socket:[" + inode + "]";
  });
}

bool holds_terminal(const std::string& number) {
  return has_descriptor([&](int process, const std::string& name) {
    return read_proc(process, "fdinfo/" + name).ends_with("tty-index:\t" + number + "\n");
  });
}

std::vector<Task> tasks_of(const std::vector<int>& processes) {
  std::vector<Task> tasks;
  for (const int process : processes) {
    for (const int thread : numbered_entries("/proc/" + std::to_string(process) + "/task")) {
      const std::string folder = "task/" + std::to_string(thread);
      tasks.push_back({.thread = thread,
                       .runnable = after_name(read_proc(process, folder + "/stat"))[0] == 'R',
                       .cpu = std::strtod(read_proc(process, folder + "/schedstat").c_str(), nullptr) / 1e9});
    }
  }
  return tasks;
}

Memory memory_of(const std::vector<int>& processes, bool precise) {
  Memory memory;
  for (const int process : processes) {
    const std::string shares = precise ? read_proc(process, "smaps_rollup") : "";
    const std::string text = shares.empty() ? read_proc(process, "status") : shares;
    memory.own += 1024 * number_after(text, shares.empty() ? "RssAnon:" : "Pss_Anon:");
    memory.shared += 1024 * number_after(text, shares.empty() ? "RssShmem:" : "Pss_Shmem:");
  }
  return memory;
}

void signal_all(int signal) {
  // Anywhere but in a namespace of its own, -1 would mean every process of the user.
  if (getpid() == 1) {
    kill(-1, signal);
    return;
  }
  for (const int process : descendants()) kill(process, signal);
}

}  // namespace arbor::init
