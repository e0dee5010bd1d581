#pragma once

#include <functional>

#include "base/files.h"
#include "store/records.h"

namespace arbor {

// Ranks what arbor-init's sampler wrote. `locate` finds a file that the command had mapped.
// `system_share` is the part of the CPU time that went to the kernel.
Profile rank_samples(std::string_view samples, const std::function<fs::path(const fs::path&)>& locate,
                     double system_share);

}  // namespace arbor
