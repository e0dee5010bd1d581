#pragma once

#include "campaign/summary.h"
#include "cli/markdown.h"

namespace arbor {

// The description of a pull request for the campaign's branch.
std::string markdown_report(const Summary& summary, const Store& store);

}  // namespace arbor
