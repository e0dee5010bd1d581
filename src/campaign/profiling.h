#pragma once

#include "campaign/campaign.h"

namespace arbor {

// The stored one; or else it is taken now and stored, if the budget allows.
Profile profile_of_best(Campaign& campaign);

}  // namespace arbor
