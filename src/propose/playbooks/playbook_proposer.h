#pragma once

#include "propose/proposer.h"

namespace arbor {

// The playbooks' steps that fit the profile, and their cures for known crashes. Null where only knobs may be tuned.
std::unique_ptr<Proposer> make_playbook_proposer(const ProposerSetup& setup);

// Whether much of the build compiles at -O0.
inline bool is_unoptimised(const Compilation& compilation) {
  return 3 * compilation.unoptimised_calls > compilation.calls;
}

}  // namespace arbor
