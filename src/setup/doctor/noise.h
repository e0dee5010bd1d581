#pragma once

#include "executor/evaluator.h"
#include "setup/doctor/report.h"

namespace arbor {

// Runs the calibrated original against itself. Says what gain is provable in what time, and whether lockstep applies.
void examine_noise(Evaluator& evaluator, DoctorReport& report);

}  // namespace arbor
