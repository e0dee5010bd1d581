#pragma once

#include "gate/builder.h"

namespace arbor {

// Whether a stored profile is one that `spec` would take.
inline bool is_current(const Profile& profile, const Spec& spec) {
  return !profile.source.empty() && profile.command == spec.target.profile;
}

// Profiles one version: by the user's profile command, or by sampling bench, with py-spy where that is Python.
// It takes up to two runs, or more short ones for specialists, as far as the meter allows. A profile that could not be
// taken says why in its diagnosis.
Profile take_profile(const Workshop& workshop, const Version& version, const Baseline& baseline);

}  // namespace arbor
