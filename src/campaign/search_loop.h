#pragma once

#include "agents/roster.h"
#include "campaign/session.h"

namespace arbor {

// Searches until something stops it, then proves the result, and says what stopped it.
Stop search_and_prove(Session& session, const Configuration& configuration, const Roster& roster, uint64_t seed);

}  // namespace arbor
