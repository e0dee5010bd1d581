#pragma once

#include <vector>

#include "base/text.h"

namespace arbor {

struct Gpu {
  std::string device;  // "cuda" or "rocm"
  int index = 0;
  std::string id, name;
  double memory = 0, used = 0;  // bytes
  double capability = 0;        // CUDA's
  std::string architecture;     // "sm_90", "gfx942"
};

// What nvidia-smi or amd-smi says now; none where neither works.
std::vector<Gpu> list_gpus();

// `nvidia-smi --query-gpu=index,uuid,memory.total,memory.used,compute_cap,name --format=csv,noheader,nounits`.
std::vector<Gpu> read_nvidia_smi(std::string_view csv);
// `amd-smi static --asic --json` and `amd-smi metric --mem-usage --json`.
std::vector<Gpu> read_amd_smi(std::string_view facts, std::string_view usage);

// "NVIDIA H100 (80 GB, sm_90)".
std::string describe(const Gpu& gpu);

}  // namespace arbor
