#pragma once

#include "measure/paired_runner.h"

namespace arbor {

// One binary is one sample of where its code falls in memory, so a small gain must survive moving both sides' code.
// A workload that stays up is not relinked, as that would cost a restart for each layout.
// `won` showed `effect` in `seconds`. Passes where linking is too slow, or the budget too small, to find out.
std::optional<Failure> try_other_layouts(Workload& workload, const PairedRunner& won, const Effect& effect,
                                         double seconds);

}  // namespace arbor
