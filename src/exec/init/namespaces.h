#pragma once

#include "exec/init/job.h"

namespace arbor::init {

// It shares one file system with all else that the command writes to memory.
constexpr const char* k_memory_disk = "/dev";

// Returns in process 1 of new namespaces, where the host's files are read-only under the job's mounts.
// The calling process waits for that one, and never returns.
void enter_namespaces(const Job& job);

}  // namespace arbor::init
