#include "workload/server/serving.h"

#include <re2/re2.h>

#include <algorithm>

namespace arbor {

LoadSpec LoadSpec::at(int64_t streams) const {
  LoadSpec other = *this;
  other.concurrency = streams;
  other.requests = std::clamp(streams * requests / concurrency, std::max<int64_t>(streams, 2), k_most_requests);
  other.rate = 0;
  return other;
}

LoadSpec LoadSpec::one_round() const {
  LoadSpec round = at(concurrency);
  round.requests = concurrency;
  return round;
}

LoadSpec LoadSpec::brief() const {
  LoadSpec other = *this;
  other.requests = std::min(requests, rate > 0 ? std::max<int64_t>(requests / 4, 16) : concurrency);
  return other;
}

std::string container_arguments(const Spec& spec, const Settings& settings) {
  Strings names{"ARBOR_SEED", "ARBOR_FAULT"};
  // A container that is given only its own GPUs numbers them anew.
  static const RE2 chooses_gpus(
      R"(ARBOR_GPUS|--gpus[ ="'\\]+(device|\d)|_VISIBLE_DEVICES=["']?(\d|GPU|MIG)|/dev/dri/)");
  if (!RE2::PartialMatch(spec.workload.command, chooses_gpus))
    names.insert(names.end(), {"CUDA_DEVICE_ORDER", "CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"});
  for (const Knob& knob : spec.knobs) names.push_back(knob.name);
  for (const auto& [group, setting] : settings) {
    for (const auto& [name, value] : setting.env) names.push_back(name);
  }
  return "-e " + join(names, " -e ");
}

}  // namespace arbor
