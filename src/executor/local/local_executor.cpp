#include "executor/local/local_executor.h"

#include <utility>

namespace arbor {

std::optional<Result> LocalExecutor::next_result() {
  if (!m_queued) return std::nullopt;
  m_state.heed_stop(true);
  Result result = evaluate_now(*std::exchange(m_queued, std::nullopt));
  m_state.heed_stop(false);
  return result;
}

}  // namespace arbor
