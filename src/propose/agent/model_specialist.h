#pragma once

#include "propose/agent/reading_tools.h"
#include "propose/agent/report.h"

namespace arbor {

// A model with tools works on `tree` until it has a change that builds and gives the right answers, or gives up.
Report write_with_model(const ModelTask& model_task, const Library& library, const ExperimentRunner& run_experiment,
                        const std::string& tree, const std::string& brief);

// One step of a tree search, which is not tried before it comes back. A reply may be just the new text of `usual_path`.
Report expand_with_model(const ModelTask& model_task, const Library& library, const std::string& tree,
                         const std::string& brief, const std::string& usual_path);

}  // namespace arbor
