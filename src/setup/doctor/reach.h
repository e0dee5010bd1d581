#pragma once

#include "executor/evaluator.h"
#include "setup/doctor/report.h"

namespace arbor {

// Plants a crash and then a slowdown in the editable code, and says whether the check and the benchmark notice.
// They go into the hottest editable function of `profile`, or else into every editable file.
void examine_reach(Evaluator& evaluator, Budget& budget, const Repository& repository, const Profile& profile,
                   DoctorReport& report);

}  // namespace arbor
