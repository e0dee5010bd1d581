#pragma once

#include "config/spec.h"
#include "store/candidate.h"

namespace arbor {

// What to do by hand to get a version's knobs and settings. Each variable, and each toolchain's flags, stands once.
Strings setting_instructions(const Candidate& version, const Spec& spec);

}  // namespace arbor
