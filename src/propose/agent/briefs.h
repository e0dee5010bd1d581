#pragma once

#include "propose/agent/brief_context.h"

namespace arbor {

// What each role is told of one question. Each brief is about `bytes` long at most, however large the campaign.

std::string plan_brief(const BriefContext& context, size_t wanted, size_t bytes);
std::string writer_brief(const BriefContext& context, const Mandate& mandate, size_t bytes);
// `code` is the old text of the `functions` that a patch changes.
std::string test_brief(const BriefContext& context, const std::string& functions, const std::string& code,
                       size_t bytes);
std::string review_brief(const BriefContext& context, const Action& action, size_t bytes);
std::string diagnosis_brief(const BriefContext& context, const Node& node, size_t bytes);

// A profile of `tree`, with the text of its hottest lines.
std::string profile_with_code(const Profile& profile, size_t most, const Repository& repository,
                              const std::string& tree);
// With each one's weight, and where it held.
std::string lesson_lines(const std::vector<Lesson>& lessons);

}  // namespace arbor
