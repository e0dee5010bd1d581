#include "exec/cgroup.h"

#include <fcntl.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/text.h"

namespace arbor {
namespace {

// The number that `pattern` captures in that file. No limit is written as "max" or as -1, and neither is such a number.
double number_in(const fs::path& file, const std::string& pattern, double otherwise) {
  double number = 0;
  return RE2::PartialMatch(read_kernel_file(file), pattern, &number) ? number : otherwise;
}

void tighten(CgroupLimits& limits, const fs::path& group, bool is_v1) {
  const char* first = R"(^(\d+))";
  const double quota = number_in(group / (is_v1 ? "cpu.cfs_quota_us" : "cpu.max"), first, INFINITY);
  const double period = number_in(group / (is_v1 ? "cpu.cfs_period_us" : "cpu.max"), R"((\d+)$)", 1e5);
  limits.cores = std::min(limits.cores, quota / period);

  const double memory = number_in(group / (is_v1 ? "memory.limit_in_bytes" : "memory.max"), first, INFINITY);
  double used = number_in(group / (is_v1 ? "memory.usage_in_bytes" : "memory.current"), first, 0);
  for (const std::string list : {"active_file", "inactive_file"})
    used -= number_in(group / "memory.stat", (is_v1 ? "(?m)^total_" : "(?m)^") + list + R"( (\d+))", 0);
  limits.memory = std::min(limits.memory, memory);
  limits.available_memory = std::min(limits.available_memory, memory - used);
}

}  // namespace

std::string read_kernel_file(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file ? std::string(trim(read_all(file, 100'000))) : "";
}

CgroupLimits cgroup_limits(const fs::path& membership, const fs::path& mount) {
  CgroupLimits limits;
  const std::string text = read_kernel_file(membership);
  for (const auto line : split(text, "\n")) {
    std::string controllers;
    std::string path;
    if (!RE2::FullMatch(std::string(line), R"(\d+:([^:]*):/(.*))", &controllers, &path)) continue;
    // A container may be told the host's path, while its own group is mounted at the top.
    for (fs::path group = path;; group = group.parent_path()) {
      tighten(limits, mount / controllers / group, !controllers.empty());
      if (group.empty()) break;
    }
  }
  return limits;
}

}  // namespace arbor
