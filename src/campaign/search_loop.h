#pragma once

#include "campaign/session.h"

namespace arbor {

// Searches until something stops it, then proves the result, and says what stopped it.
Stop search_and_prove(Session& session, const Configuration& configuration, uint64_t seed);

}  // namespace arbor
