#pragma once

#include "propose/agent/reading_tools.h"
#include "propose/agent/report.h"

namespace arbor {

// What a specialist can use beside the sources.
struct Workbench {
  ExperimentRunner run_experiment;
  std::function<std::string(const Change&)> find_difference;  // by the differential tests so far; may be null
  std::string earlier_tree;                                   // with the attempt before this one, where that applies
};

// A model with tools works on `tree` until it has a change that builds and gives the right answers, or gives up.
Report write_with_model(const ModelTask& model_task, const Library& library, const Workbench& workbench,
                        const std::string& tree, const std::string& brief);

// One step of a tree search, which is not tried before it comes back. A reply may be just the new text of `usual_path`.
Report expand_with_model(const ModelTask& model_task, const Library& library, const std::string& tree,
                         const std::string& brief, const std::string& usual_path);

}  // namespace arbor
