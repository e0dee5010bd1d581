#pragma once

#include "workload/server/block.h"

namespace arbor {

// Workload::sweep() for servers: compares them at each concurrency of the sweep. It begins on the processes that are
// up, and restarts them only while some point looks like a loss.
Sweep sweep_concurrencies(Workload& workload, Servers& servers, const Version& incumbent, const Version& candidate,
                          const Pairs& usual);

}  // namespace arbor
