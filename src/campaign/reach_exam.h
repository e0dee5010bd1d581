#pragma once

#include "campaign/checkup.h"
#include "campaign/station.h"

namespace arbor {

// Plants a crash and then a slowdown in the editable code, and says whether the check and the benchmark notice.
// They go into the hottest editable function of `profile`, or else into every editable file.
void examine_reach(Station& station, const Repository& repository, const Profile& profile, Checkup& checkup);

}  // namespace arbor
