#pragma once

#include "config/spec.h"
#include "exec/failure.h"
#include "workload/formats/metrics.h"

namespace arbor {

// One clean run of the benchmark.
struct Run {
  Sample sample;
  std::string output;
  Units units;
  std::string form, complaint;  // as in Reported
  bool escaped = false;         // in lockstep, it worked during the other side's turn
  double start_seconds = 0;     // that a workload which stays up took to be ready and warm
  double accuracy_seconds = 0;
  std::string results;                       // the text of the file in [target] results
  std::string tool;                          // whose report it printed, as in Reported
  std::string errors;                        // its standard error
  std::map<std::string, std::string> files;  // that it wrote, by path; a digest stands for a large one

  // All that it says of itself.
  [[nodiscard]] std::string report() const { return results.empty() ? output : results + "\n" + output; }
};

// What a finished bench command measured.
Attempt<Run> read_run(Finished finished, const Spec& spec, const Units& units);

}  // namespace arbor
