#pragma once

#include "campaign/workbench.h"

namespace arbor {

// The stored one; or else it is taken now and stored, if the budget allows.
Profile profile_of_best(Workbench& bench, Ledger& ledger);

}  // namespace arbor
