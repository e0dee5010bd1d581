#pragma once

#include "campaign/campaign.h"
#include "propose/agent/model_specialist.h"
#include "propose/agent/patches.h"

namespace arbor {

// Builds a specialist's draft and tries it, in the sandbox. Its runs count against the budget, and none is evidence.
ToolText carry_out(const Experiment& experiment, Campaign& bench, const KnownPatches& known);

}  // namespace arbor
