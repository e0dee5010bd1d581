#pragma once

#include "propose/agent/model_specialist.h"
#include "propose/agent/patches.h"
#include "propose/proposer.h"

namespace arbor {

// Builds a specialist's draft and tries it, in the sandbox. Its runs count against the budget, and none is evidence.
Observation carry_out(const Experiment& experiment, CampaignState& state, Evaluator& evaluator, const Sources& sources,
                      const KnownPatches& known);

}  // namespace arbor
