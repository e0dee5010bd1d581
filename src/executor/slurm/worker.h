#pragma once

#include "exec/git.h"
#include "store/records.h"

namespace arbor {

// `arbor work`, which runs on a cluster's node. It never opens the campaign's database.

// Reads the configuration in `header` as the campaign did. `file` is its name, and `replay` what --replay gave.
using ReadSpec =
    std::function<Spec(const Repository&, const std::string& file, const Header& header, const std::string& replay)>;

// Evaluates the candidate in `folder`'s order, and leaves the result beside it.
void work_on_order(const fs::path& folder, const ReadSpec& read);

// Is the campaign's evaluator, on standard input and output, until its input ends.
void work_on_requests(const ReadSpec& read);

}  // namespace arbor
