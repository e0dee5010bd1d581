#pragma once

#include "spec/spec.h"
#include "spec/table.h"

namespace arbor {

SearchSpec parse_search(const Table& table, const SpecContext& context);
ClusterSpec parse_cluster(const Table& table);

}  // namespace arbor
