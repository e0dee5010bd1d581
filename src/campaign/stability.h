#pragma once

#include "campaign/workbench.h"

namespace arbor {

// Deals with a failed run of a version that had been trusted. A change that is unstable cannot stay, even if it was
// kept: the keep that is to blame is withdrawn, unless the original fails too.
void stabilise(Workbench& bench, const Halt& halt);

}  // namespace arbor
