#pragma once

#include <cmath>

#include "base/files.h"

namespace arbor {

// One under /proc or /sys, trimmed. Empty if it cannot be read.
std::string read_kernel_file(const fs::path& path);

// The tightest limits of a process's control groups and their ancestors. A container sees its host's cores and memory,
// and only these say how much of them it may use.
struct CgroupLimits {
  double cores = INFINITY;
  double memory = INFINITY;            // bytes
  double available_memory = INFINITY;  // what is left of that, with the files that are only cached
};

// Under either version of cgroups. `membership` is a process's list of them, and `mount` is where they are shown.
CgroupLimits cgroup_limits(const fs::path& membership = "/proc/self/cgroup", const fs::path& mount = "/sys/fs/cgroup");

}  // namespace arbor
