#pragma once

#include "propose/agent/reading_tools.h"
#include "propose/agent/report.h"

namespace arbor {

// The Critic's duties where it has a model. balance.h decides what its word is worth.

// Guardrails: looks for a cheat that the gate's measurements would miss. A veto in the report has passed veto_from().
Report review_with_model(const ModelTask& model_task, const Library& library, const Change& change,
                         const std::string& brief);

// Root cause, introspection and stability: why a node was not kept, and what should follow.
Report diagnose_with_model(const ModelTask& model_task, const Library& library, const std::string& tree,
                           const std::string& brief);

}  // namespace arbor
