#pragma once

#include "base/files.h"
#include "config/kernel.h"
#include "store/verdict.h"

namespace arbor {

// Writes into `folder` all that the kernel's commands find under $ARBOR_HARNESS. `original` is its first source.
void install_harness(const fs::path& folder, const KernelSpec& kernel, const std::string& original);

// What the harness's `roofline` printed, as profile/roofline.h takes it.
Metrics read_floors(std::string_view output);

}  // namespace arbor
