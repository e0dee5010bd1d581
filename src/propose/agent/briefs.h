#pragma once

#include "propose/agent/brief_context.h"

namespace arbor {

// What each role is told of one question. Each brief is about `bytes` long at most, however large the campaign.

std::string plan_brief(const BriefContext& context, size_t wanted, size_t bytes);
std::string writer_brief(const BriefContext& context, const Mandate& mandate, size_t bytes);
// How to build and call the code, for the writer of a test.
std::string project_brief(const BriefContext& context, size_t bytes);
std::string review_brief(const BriefContext& context, const Action& action, size_t bytes);
std::string diagnosis_brief(const BriefContext& context, const Node& node, size_t bytes);

// The target, the other functions that the mandate names, and the hot ones that the target calls.
std::vector<Definition> definitions_for(const BriefContext& context, const Mandate& mandate);
// A profile of `tree`, with the text of its hottest lines.
std::string profile_with_code(const Profile& profile, size_t most, const Repository& repository,
                              const std::string& tree);
// With each one's weight, and where it held.
std::string lesson_lines(const std::vector<Lesson>& lessons);

}  // namespace arbor
