#pragma once

#include <vector>

#include "base/text.h"

namespace arbor {

struct Gpu {
  std::string device;  // "cuda" or "rocm"
  int index = 0;       // as CUDA or HIP counts, which amd-smi does not
  std::string id, name;
  double memory = 0, used = 0;  // bytes
  double capability = 0;        // CUDA's
  std::string architecture;     // "sm_90", "gfx942"

  // What CUDA_VISIBLE_DEVICES calls it.
  [[nodiscard]] std::string selector() const { return id.starts_with("MIG-") ? id : std::to_string(index); }
};

// What nvidia-smi or amd-smi says now; none where neither works.
std::vector<Gpu> list_gpus();

// `nvidia-smi --query-gpu=index,uuid,memory.total,memory.used,compute_cap,name --format=csv,noheader,nounits`.
std::vector<Gpu> read_nvidia_smi(std::string_view csv);
// With each that `nvidia-smi -L` shows to be split (MIG) replaced by its instances.
std::vector<Gpu> with_instances(const std::vector<Gpu>& gpus, std::string_view listing);
// `amd-smi static --asic --json`, `amd-smi metric --mem-usage --json` and `amd-smi list -e --json`.
std::vector<Gpu> read_amd_smi(std::string_view facts, std::string_view usage, std::string_view listing = "");

// "NVIDIA H100 (80 GB, sm_90)".
std::string describe(const Gpu& gpu);

}  // namespace arbor
