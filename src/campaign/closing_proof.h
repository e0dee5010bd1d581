#pragma once

#include "campaign/campaign.h"

namespace arbor {

// Keeps are provisional: among many candidates, some pass by luck. This takes each out in turn, withdraws those that
// give less than min_gain, and then measures the best version against the original on fresh plain runs.
// It stays within what is left of the budget, and stores its result in the header.
void prove(Campaign& campaign);

// Whether prove() would add anything to the stored proof.
bool needs_proof(Campaign& campaign);

}  // namespace arbor
