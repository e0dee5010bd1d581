#pragma once

#include "spec/spec.h"
#include "spec/table.h"

namespace arbor {

// [kernel], or each [[kernel]].
std::vector<KernelSpec> parse_kernels(const Table& root, const SpecContext& context);

}  // namespace arbor
