#pragma once

#include "exec/init/job.h"
#include "exec/init/paths.h"

namespace arbor::init {

// For this process and all that it starts, even as root.
void drop_capabilities(Confinement confinement);

// The rules for what the job may read and write.
Descriptor landlock_rules(const Job& job);
void obey(const Descriptor& rules);

}  // namespace arbor::init
