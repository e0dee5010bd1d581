#include "profile/kernels.h"

#include <re2/re2.h>

#include <algorithm>

#include "profile/ranking.h"

namespace arbor {

std::string kernel_group(const std::string& name) {
  // In this order: an expert's product is part of its layer, and attention kernels are built from GEMM templates.
  static const std::array<std::pair<const char*, RE2>, 4> groups{{
      {"communication",
       "(?i)[nr]ccl|all_?reduce|all_?gather|reduce_?scatter|all_?to_?all|cross_device_reduce|deep_?ep|nvshmem|"
       "sendrecv|memcpy (ptop|p2p)"},
      {"moe", "(?i)moe|expert|topk_?(gating|softmax)|grouped_?(gemm|topk)|mul_mat_id"},
      {"attention",
       "(?i)attn|attention|fmha|flash_?(fwd|bwd|mla)|sdpa|batch(prefill|decode)|\\bmla_|_mla|paged|reshape_and_"
       "cache"},
      {"gemm",
       "(?i)gemm|gemv|matmul|mul_mat|cublas|cutlass|nvjet|Cijk_|marlin|machete|wvsplitk|splitk|scaled_mm|aten::(add|b)"
       "?mm$|aten::linear"},
  }};
  for (const auto& [group, pattern] : groups) {
    if (RE2::PartialMatch(name, pattern)) return group;
  }
  return "other";
}

void KernelRanking::add(std::string_view name, double duration, int64_t launches) {
  if (!(duration >= 0 && duration < 1e30)) return;
  auto known = m_kernels.find(name);
  if (known == m_kernels.end()) known = m_kernels.emplace(name, Bottleneck{}).first;
  known->second.share += duration;
  known->second.launches += launches;
}

void KernelRanking::add_busy(int64_t device, double start, double duration) {
  if (duration >= 0 && duration < 1e30 && std::abs(start) < 1e30) m_busy[device].emplace_back(start, start + duration);
}

Profile KernelRanking::profile(std::string source) {
  Ranking ranking;
  for (const auto& [symbol, kernel] : m_kernels) {
    const std::string name = symbol.starts_with("_Z")
                                 ? function_name(symbol.ends_with(".kd") ? symbol.substr(0, symbol.size() - 3) : symbol)
                                 : excerpt(symbol, 4000);
    ranking.add_to_group(name, kernel_group(name), kernel.share, kernel.launches);
  }
  Profile profile = ranking.profile(std::move(source));
  // Streams overlap, so a device is busy for the union of its spans.
  double busy = 0;
  double whole = 0;
  for (auto& [device, spans] : m_busy) {
    std::ranges::sort(spans);
    double reached = spans[0].first;
    for (const auto& [start, end] : spans) {
      busy += std::max(end - std::max(start, reached), 0.0);
      reached = std::max(reached, end);
    }
    whole += reached - spans[0].first;
  }
  if (whole > 0) profile.idle = std::clamp(1 - busy / whole, 0.0, 1.0);
  profile.samples = static_cast<double>(std::max<int64_t>(profile.launches, 100));  // every launch was timed
  profile.diagnosis = diagnose(profile);
  return profile;
}

}  // namespace arbor
