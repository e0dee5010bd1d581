#pragma once

#include "campaign/scratch.h"
#include "campaign/summary.h"
#include "setup/apply/file_edits.h"

namespace arbor {

// How the best version's knobs and settings get into the project's own files.
struct SettingsPlan {
  std::vector<FileEdit> edits;
  std::map<std::string, std::string> profile;  // the recorded files of profile-guided optimisation, by their new paths
  Candidate unwritten;                         // its knobs and settings that no file takes
  Strings notes;
};

constexpr const char* k_applied_profile_folder = "arbor-profile";

// `build` may call the compiler itself, beside the project's own files, as for a benchmark's source. The trial builds
// give those calls their flags through a variable.
std::string build_for_trials(const std::string& build);

// Changes nothing. Flags are planned only for a file with which a clean build shows that they reach the compiler.
SettingsPlan plan_settings(const Summary& summary, const Repository& repository, ScratchCampaign& scratch);

}  // namespace arbor
