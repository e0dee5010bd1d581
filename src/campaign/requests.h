#pragma once

#include "campaign/campaign.h"

namespace arbor {

// What the user asks of a campaign, carried out by the process that holds its lock.

// No budget binds it. Throws a usage Error for a request that makes no sense.
NodeId try_request(Campaign& campaign, const Request& request);
// An order to stop is the search loop's own business.
void obey(const Order& order, Campaign& campaign);
// Serves what other processes have asked for. An order to stop stays there, and holds back all but other orders.
void serve_inbox(Campaign& campaign, bool only_orders = false);

// Throws a usage Error if a patch holds a key, which cannot be stored.
void refuse_secrets(const Strings& patches);

}  // namespace arbor
