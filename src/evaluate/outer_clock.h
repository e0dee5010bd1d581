#pragma once

#include "measure/paired_runner.h"

namespace arbor {

// Whether the saving that a benchmark reports for itself also shows on Arbor's clock. With `may_be_forged`, which is so
// for a source change, it stops the incumbent during a few runs if that is the only way to learn how much of a run the
// metric times.
Claim examine_clock(Workload& workload, const PairedRunner& runner, bool may_be_forged);

}  // namespace arbor
