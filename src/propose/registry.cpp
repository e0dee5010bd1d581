#include "propose/registry.h"

#include "propose/agent/agent_proposer.h"
#include "propose/knobs/knob_proposer.h"
#include "propose/playbooks/playbook_proposer.h"
#include "propose/retry/retry_proposer.h"

namespace arbor {

Proposers make_proposers(const ProposerSetup& setup) {
  Proposers proposers;
  // Each may return null. The agents come first, as their work has been paid for; the knob search plans around the
  // proposals before its own.
  for (const auto make : {
           make_agent_proposer,
           make_retry_proposer,
           make_playbook_proposer,
           make_knob_proposer,
           make_diagnosis_proposer,
       }) {
    if (auto proposer = make(setup)) proposers.push_back(std::move(proposer));
  }
  return proposers;
}

}  // namespace arbor
