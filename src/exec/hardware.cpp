#include "exec/hardware.h"

#include <fmt/format.h>
#include <re2/re2.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/units.h"
#include "exec/cgroup.h"
#include "exec/gpus.h"
#include "exec/process.h"

namespace arbor {
namespace {

std::string value_of(const std::string& text, const std::string& label) {
  std::string value;
  RE2::PartialMatch(text, fmt::format(R"((?m)^(?:{})\s*:\s*(.*)$)", label), &value);
  return value;
}

Hardware examine_machine() {
  utsname system{};
  uname(&system);
  const std::string cpus = read_kernel_file("/proc/cpuinfo");
  Hardware hardware{system.machine, value_of(cpus, "model name|CPU part"), available_cores(), physical_memory()};
  const std::string flags = value_of(cpus, "flags|Features");
  for (const auto flag : split(flags, " ")) {
    if (RE2::FullMatch(
            std::string(flag),
            R"(ssse3|sse4_\d|avx\w*|amx\w*|fma|f16c|bmi\d|popcnt|v?pclmulqdq|v?aes|gfni|sha_ni|adx|asimd\w*|sve\w*|i8mm|bf16|crc32)"))
      hardware.features.emplace_back(flag);
  }
  for (const char* index : {"index0", "index2", "index3"}) {
    const fs::path cache = fs::path("/sys/devices/system/cpu/cpu0/cache") / index;
    if (const std::string size = read_kernel_file(cache / "size"); !size.empty())
      hardware.caches.push_back(fmt::format("L{} {}", read_kernel_file(cache / "level"), size));
  }
  for (const Gpu& gpu : list_gpus()) hardware.gpus.push_back(describe(gpu));
  return hardware;
}

}  // namespace

const Hardware& this_machine() {
  static const Hardware hardware = examine_machine();
  return hardware;
}

double physical_memory() {
  return std::min(static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE)),
                  cgroup_limits().memory);
}

double available_memory() {
  return std::min(1024 * std::atof(value_of(read_kernel_file("/proc/meminfo"), "MemAvailable").c_str()),
                  cgroup_limits().available_memory);
}

std::string describe(const Hardware& hardware) {
  return fmt::format("{} ({}), {}, {} of memory. Caches: {}. Instruction sets: {}. GPUs: {}.", hardware.cpu,
                     hardware.architecture, count_of(hardware.cores, "core"), format_bytes(hardware.memory),
                     join(hardware.caches, ", "), join(hardware.features, " "),
                     hardware.gpus.empty() ? "none" : join(hardware.gpus, ", "));
}

}  // namespace arbor
