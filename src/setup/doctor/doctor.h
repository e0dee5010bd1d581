#pragma once

#include "campaign/project.h"
#include "setup/doctor/report.h"
#include "state/observer.h"

namespace arbor {

// Tests the set-up from HEAD, in checkouts of its own, and leaves any campaign as it is.
// `model` is what --model gave. Throws only where the configuration cannot be read, or the repository is in use.
DoctorReport examine(const Project& project, const std::string& model, Observer& observer,
                     const std::function<void(const Diagnostic&)>& on_finding);

}  // namespace arbor
