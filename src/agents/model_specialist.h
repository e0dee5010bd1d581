#pragma once

#include "agents/reading_tools.h"
#include "agents/report.h"

namespace arbor {

// Something that a specialist wants done with its draft, in the sandbox.
struct Experiment {
  std::string kind;  // "build", "check", "bench", "profile" or "run"
  NodeId base = k_root;
  Change change;
  std::string command;  // for "run"
};

// Carries an experiment out once the timed cores are free. It blocks until then.
using Testbed = std::function<ToolText(const Experiment&)>;

// A model with tools works on `tree` until it has a change that builds and gives the right answers, or gives up.
Report write_with_model(const Desk& desk, const Library& library, const Testbed& testbed, const std::string& tree,
                        const std::string& brief);

// One step of a tree search, which is not tried before it comes back. A reply may be just the new text of `usual_path`.
Report expand_with_model(const Desk& desk, const Library& library, const std::string& tree, const std::string& brief,
                         const std::string& usual_path);

}  // namespace arbor
