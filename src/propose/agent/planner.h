#pragma once

#include "propose/agent/brief_context.h"
#include "propose/agent/reading_tools.h"
#include "propose/agent/report.h"

namespace arbor {

// The Orchestrator's say in what specialists do. It writes no code.

// With a model, which reads `brief` and the sources of `tree`.
Report plan_with_model(const ModelTask& model_task, const Library& library, const ExperimentRunner& probe,
                       const std::string& tree, const std::string& brief);

// By rules: the editable hot spots that promise most and have been tried least, each from its next angle.
std::vector<Mandate> plan_by_rules(const BriefContext& context, size_t wanted);

// What a model says of an action, within bounds. Nothing without a title and instructions.
std::optional<Mandate> mandate_from(const Json& action);
// The share of the run that a mandate can reach now.
double share_of(const Mandate& mandate, const Profile& profile);
// An open mandate for the path that matters most. Nothing where no profile has shown one.
std::optional<Mandate> second_look(const BriefContext& context);

}  // namespace arbor
