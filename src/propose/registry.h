#pragma once

#include "propose/proposer.h"

namespace arbor {

// All the proposers that have something to do in this campaign, in the order in which they are asked.
Proposers make_proposers(const ProposerSetup& setup);

}  // namespace arbor
