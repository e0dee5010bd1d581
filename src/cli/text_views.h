#pragma once

#include "cli/views.h"

// What the commands print for people.
namespace arbor {

// "#7 kept  +12.0% [+10.1%, +14.2%]  BATCH=32 (better: shown by 11 pairs)".
std::string node_line(const Node& node);
std::string constraint_line(const Constraint& constraint);

std::string claims_text(const Claims& claims);
std::string summary_text(const Summary& summary);
std::string verdict_text(const Node& node);
std::string tree_text(const Tree& tree, bool with_screens);
std::string node_text(const NodeDetails& details);
std::string profile_text(const Profile& profile);

std::string export_text(const Exported& exported);

}  // namespace arbor
