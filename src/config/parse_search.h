#pragma once

#include "config/spec.h"
#include "config/table.h"

namespace arbor {

SearchSpec parse_search(const Table& table, const SpecContext& context);
ClusterSpec parse_cluster(const Table& table);

}  // namespace arbor
