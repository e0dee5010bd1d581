#pragma once

#include "build/commands.h"
#include "profile/call_stacks.h"

namespace arbor {

// Whether a stored profile is one that `spec` would take.
inline bool is_current(const Profile& profile, const Spec& spec) {
  return !profile.source.empty() && profile.command == spec.target.profile;
}

// Profiles one version: by the user's profile command, or by sampling bench, with py-spy where that is Python.
// It takes up to two runs, or more short ones, as far as the budget allows.
Profile profile_bench(Commands& commands, const Version& version);

// The parts that profiles of a benchmark and of a server share.
Profile unavailable_profile(const std::string& why);
ProjectFiles project_files(Commands& commands);
// What a command wrote to $ARBOR_PROFILE. `source` names the command.
Profile collected_profile(const Finished& finished, const std::string& source, Commands& commands);
double sample_interval_for(const Baseline& baseline);
bool is_mostly_python(const Profile& native);
// Where scripts/setup puts it, or on PATH. Else empty, and the diagnosis of `native` says how to get it.
fs::path find_py_spy(Profile& native);
// The native view shows only the interpreter. Its groups stay, as they are what settings can reach.
Profile with_python_names(Profile native, Profile python);
// As it is stored.
Profile finished_profile(Profile profile, const Spec& spec);

}  // namespace arbor
