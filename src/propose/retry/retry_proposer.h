#pragma once

#include "propose/proposer.h"

namespace arbor {

// Goes back to earlier ideas: see Retries and SharedCauses. It also tries again what failed under a constraint that the
// user has lifted.
std::unique_ptr<Proposer> make_retry_proposer(const ProposerSetup& setup);

// The Critic's diagnostic runs, which trace a failure to its cause.
std::unique_ptr<Proposer> make_diagnosis_proposer(const ProposerSetup& setup);

}  // namespace arbor
