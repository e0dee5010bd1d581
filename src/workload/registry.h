#pragma once

#include "workload/workload_type.h"

namespace arbor {

// parse_spec(), with the tables of every type of workload.
Spec read_spec(std::string_view bytes, SpecContext context);

const WorkloadType& workload_type_of(const Spec& spec);

}  // namespace arbor
