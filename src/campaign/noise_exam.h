#pragma once

#include "campaign/checkup.h"
#include "campaign/station.h"

namespace arbor {

// Runs the calibrated original against itself. Says what gain is provable in what time, and whether lockstep applies.
void examine_noise(Station& station, Checkup& checkup);

}  // namespace arbor
