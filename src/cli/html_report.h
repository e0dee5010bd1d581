#pragma once

#include "campaign/project.h"

namespace arbor {

struct HtmlReport {
  std::string html;
  int nodes = 0;
  int details_left_out = 0;      // of those nodes
  int transcripts_left_out = 0;  // of the nodes that have their details
};

// The dashboard's page as one file. Every node is in its tree; details and transcripts are there for as many as fit.
HtmlReport html_report(const Project& project);

bool is_html_report(const std::string& text);
// Whether that report is of the campaign of `project`'s configuration file.
bool is_report_of(const Project& project, const std::string& html);

}  // namespace arbor
