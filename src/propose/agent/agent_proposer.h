#pragma once

#include "propose/proposer.h"

namespace arbor {

// The models and outside agents, which plan, write and review changes while other candidates are measured. With the
// MCTS policy, or in a kernel's subtree, a tree search gives them their mandates. Null where there is no writer.
std::unique_ptr<Proposer> make_agent_proposer(const ProposerSetup& setup);

}  // namespace arbor
