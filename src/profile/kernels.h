#pragma once

#include <map>
#include <vector>

#include "store/records.h"

namespace arbor {

// Adds up a GPU's time by kernel.
class KernelRanking {
 public:
  void add(std::string_view name, double duration, int64_t launches = 1);
  // Where a trace says when each ran, idle time can be told.
  void add_busy(int64_t device, double start, double duration);

  [[nodiscard]] bool empty() const { return m_kernels.empty(); }
  [[nodiscard]] Profile profile(std::string source);

 private:
  std::map<std::string, Bottleneck, std::less<>> m_kernels;
  std::map<int64_t, std::vector<std::pair<double, double>>> m_busy;
};

// "communication", "moe", "attention", "gemm" or "other", by a kernel's or an operator's name.
std::string kernel_group(const std::string& name);

}  // namespace arbor
