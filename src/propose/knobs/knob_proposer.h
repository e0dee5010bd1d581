#pragma once

#include "propose/proposer.h"

namespace arbor {

// Tunes the user's knobs with a KnobSearch. Null if there are none.
std::unique_ptr<Proposer> make_knob_proposer(const ProposerSetup& setup);

}  // namespace arbor
