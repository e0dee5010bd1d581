#include "workload/server/serving.h"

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

}  // namespace arbor
