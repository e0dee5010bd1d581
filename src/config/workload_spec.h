#pragma once

#include <any>
#include <optional>

#include "config/engine.h"

namespace arbor {

// What the rest of Arbor may know of the workload. Code outside a workload's folder asks for these properties, and
// never for its type. The defaults describe a benchmark command.
struct WorkloadSpec {
  std::string type = "bench";     // its name in workload/registry.cpp
  std::string subject = "bench";  // what messages call it
  std::string command;            // whose speed counts
  std::string description;        // for models, where the commands under [target] do not say it all
  std::any settings;              // from its own tables, for its own folder to read

  // It is started once for several runs and warms itself up. A start is slow, so Arbor avoids needless ones.
  bool stays_up = false;
  // Its work is done outside the sandbox, such as in a container, where the sampler does not see it.
  bool runs_outside = false;
  // The runs of Workload::sweep() that follow a comparison.
  int64_t sweep_runs = 0;
  // Where the work is timed out of a candidate's reach, and on inputs that never repeat, this says how.
  std::string trusted_timing;
  Strings shown_metrics;  // beside those of the objective; empty for all

  // Two versions must print the same answer, unless the user says otherwise.
  bool compares_output = true;
  // A guard of correctness that Workload::check() makes by running the workload, whether or not the user has a check.
  struct Guard {
    std::string name, evidence;
  };
  std::optional<Guard> built_in_check;

  // What playbook steps may ask.
  std::string engine;  // the playbook that is written for it
  EngineFacts engine_facts;
  int64_t concurrency = 1;
  std::string dataset;  // the absolute path of its real inputs
};

}  // namespace arbor
