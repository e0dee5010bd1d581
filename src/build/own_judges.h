#pragma once

#include "exec/checkouts.h"

namespace arbor {

// `command` as it is run where it starts one of Arbor's own judges, out of the candidate's reach: an imported task's
// runner is the built-in one, read-only, and a kernel's harness replaces the shell that would share its output.
// Adds to `mounts` what that needs.
std::string with_own_judges(const std::string& command, const Spec& spec, const Checkouts& checkouts,
                            std::vector<Mount>& mounts);

}  // namespace arbor
