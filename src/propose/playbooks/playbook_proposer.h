#pragma once

#include "campaign/session.h"
#include "propose/playbooks/playbook_specialist.h"

namespace arbor {

// The playbooks, with what they may ask of this program and this machine. Nothing where only knobs may be tuned.
// `session` must outlive it.
std::optional<PlaybookSpecialist> playbook_specialist_for(Session& session, const Configuration& configuration);

// Whether much of the build compiles at -O0.
inline bool is_unoptimised(const Compilation& compilation) {
  return 3 * compilation.unoptimised_calls > compilation.calls;
}

}  // namespace arbor
