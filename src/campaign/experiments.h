#pragma once

#include "agents/model_specialist.h"
#include "agents/patches.h"
#include "campaign/workbench.h"

namespace arbor {

// Builds a specialist's draft and tries it, in the sandbox. Its runs count against the budget, and none is evidence.
ToolText carry_out(const Experiment& experiment, Workbench& bench, const KnownPatches& known);

}  // namespace arbor
