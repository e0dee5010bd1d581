#pragma once

#include "campaign/summary.h"

namespace arbor {

// The description of a pull request for the campaign's branch.
std::string markdown_report(const Summary& summary, const Store& store);

// Whether markdown_report() gave `text`, just as it is.
bool is_markdown_report(const std::string& text);

}  // namespace arbor
