#pragma once

#include "campaign/session.h"
#include "propose/agent/model_pool.h"

namespace arbor {

// Searches until something stops it, then proves the result, and says what stopped it.
Stop search_and_prove(Session& session, const Configuration& configuration, const ModelPool& model_pool, uint64_t seed);

}  // namespace arbor
