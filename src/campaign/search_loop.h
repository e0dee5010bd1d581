#pragma once

#include "campaign/campaign.h"
#include "propose/orchestrator.h"

namespace arbor {

// Tries proposals until something stops it, and says what did. Stability watches the disk that holds `folder`.
Stop search(Campaign& campaign, Orchestrator& orchestrator, const fs::path& folder);

// The closing proof, unless the stored one will do. The proposers must have stopped their work.
void close_search(Campaign& campaign);

}  // namespace arbor
