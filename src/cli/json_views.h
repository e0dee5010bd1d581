#pragma once

#include "cli/views.h"

// What the commands print with --json: one object each. Scripts depend on the fields, so add freely and rename nothing.
namespace arbor {

std::string summary_json(const Summary& summary, const std::string& error = "");
std::string verdict_json(const Node& node, const Header& header);
std::string tree_json(const Tree& tree, const std::map<NodeId, Bill>& bills);
std::string node_json(const NodeDetails& details, const Spec& spec);
std::string profile_json(const Profile& profile);
std::string export_json(const Exported& exported);
std::string message_json(const std::string& key, const std::string& text);

}  // namespace arbor
