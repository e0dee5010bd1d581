#pragma once

#include "config/spec.h"
#include "config/table.h"

namespace arbor {

// [kernel], or each [[kernel]].
std::vector<KernelSpec> parse_kernels(const Table& root, const SpecContext& context);

}  // namespace arbor
