#pragma once

#include "propose/agent/brief_context.h"

namespace arbor {

// What each role is told of one question. Each brief is about `bytes` long at most, however large the campaign.

std::string plan_brief(const BriefContext& context, size_t wanted, size_t bytes);
std::string writer_brief(const BriefContext& context, const Mandate& mandate, size_t bytes);
std::string review_brief(const BriefContext& context, const Action& action, size_t bytes);
std::string diagnosis_brief(const BriefContext& context, const Node& node, size_t bytes);

// The hottest functions, one to a line.
std::string profile_lines(const Profile& profile, size_t most = 15);
// With each one's weight, and where it held.
std::string lesson_lines(const std::vector<Lesson>& lessons);

}  // namespace arbor
