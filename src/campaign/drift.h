#pragma once

#include "campaign/project.h"
#include "store/store.h"

namespace arbor {

// How the repository has come to differ from what a campaign measures.
struct Drift {
  bool head_moved = false;  // here or in another source root, to anything but the best version
  Strings left_out;         // files whose present content the campaign does not have
  Strings notices;          // all of it, in sentences that end with the remedy
};

// Compares only commits, which is cheap.
Drift drift_of_commits(const Project& project, const Spec& spec, const Header& header);
// Compares the working tree too. The edits that `request` brings with it are not left out.
Drift drift_of(const Project& project, const Spec& spec, const Store& store, const Request& request = {});

// Throws a usage Error if a campaign that starts from HEAD now would leave out edits to tracked files.
void require_committed(const Project& project, const Spec& spec, const Request& request = {});

}  // namespace arbor
