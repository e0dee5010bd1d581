#include "workload/server/serving.h"

#include <re2/re2.h>

#include <algorithm>

namespace arbor {

const CrashSignature* EngineFacts::recognise(const std::string& log) const {
  const auto found =
      std::ranges::find_if(crashes, [&](const CrashSignature& crash) { return RE2::PartialMatch(log, crash.pattern); });
  return found == crashes.end() ? nullptr : &*found;
}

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

}  // namespace arbor
