#pragma once

#include "campaign/project.h"
#include "state/observer.h"
#include "store/task.h"

namespace arbor {

// The tree as a memory for an agent that is not Arbor's own. Each works beside a running campaign too.

struct OutsideBrief {
  Mandate mandate;
  std::string text;
};

// The most promising action, with all that a specialist would be told. Starts a campaign if there is none.
OutsideBrief next_brief(const Project& project, Observer& observer);

// Throws a usage Error if it cites a node that has no verdict.
void record_finding(const Project& project, const Finding& finding);

}  // namespace arbor
