#pragma once

#include <functional>

#include "profile/call_stacks.h"

namespace arbor {

// Unwinds and ranks what arbor-init's sampler wrote, in one run or several. `locate` finds a file that the command had
// mapped. `system_share` is the part of the CPU time that went to the kernel.
Profile rank_samples(std::string_view samples, const std::function<fs::path(const fs::path&)>& locate,
                     double system_share, const ProjectFiles& project = {});

}  // namespace arbor
