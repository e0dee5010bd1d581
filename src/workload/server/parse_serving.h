#pragma once

#include "config/table.h"
#include "workload/server/serving.h"

namespace arbor {

// Reads [serve] and [load]; see WorkloadTables::read.
void read_serving(const Table& root, const SpecContext& context, Spec& spec);

LoadSpec parse_load(const Table& table, const SpecContext& context);

}  // namespace arbor
