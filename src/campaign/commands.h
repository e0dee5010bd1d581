#pragma once

#include "campaign/project.h"
#include "exec/lock.h"
#include "state/observer.h"
#include "store/records.h"

// The commands that change a campaign. Each starts one if there is none, and throws Error if it cannot finish.
namespace arbor {

// Throws a usage Error that names the holder, if there is one.
Lock require_lock(const Project& project, const char* command);

struct RunOptions {
  std::optional<double> seconds;  // in place of [budget] time
  uint64_t seed = 0;              // of the search's choices
  bool fresh = false;
  std::string model;   // in place of [model] name; "none" for no model
  std::string replay;  // a recording to take the replies from
};

// Searches until a budget ends or nothing is left to try, and then proves the result.
void run_campaign(const Project& project, const RunOptions& options, Observer& observer);

// Sends one candidate through the gate, on top of the best so far. A campaign that is running does it between two
// steps.
NodeId try_candidate(const Project& project, const Request& request, Observer& observer);

// The best version's profile.
Profile profile_best(const Project& project, Observer& observer);

}  // namespace arbor
