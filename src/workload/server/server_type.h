#pragma once

#include "workload/workload_type.h"

namespace arbor {

// [serve] and [load]: an OpenAI-compatible server under a load that Arbor makes.
WorkloadType server_workload_type();

}  // namespace arbor
