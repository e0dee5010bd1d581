#pragma once

#include "cli/views.h"
#include "llm/json.h"

// The objects that --json prints, for the page to build on.
namespace arbor {

// With a score that can be zero or less, `gain` is null, and `low` and `high` bound `delta`.
void add_effect(Json& object, const std::optional<Effect>& effect);

Json summary_object(const Summary& summary);
Json node_object(const NodeDetails& details, const Spec& spec);
Json score_object(const Score& score);
Json profile_object(const Profile& profile);
Json task_object(const Task& task, const Bill& bill);
Json message_object(const Message& message);
Json finding_object(const Finding& finding);

}  // namespace arbor
