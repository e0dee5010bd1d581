#pragma once

#include "config/spec.h"
#include "exec/process.h"
#include "workload/formats/metrics.h"

namespace arbor {

// One clean run of the benchmark.
struct Run {
  Sample sample;
  std::string output;
  Units units;
  std::string form, complaint;  // as in Reported
  bool escaped = false;         // in lockstep, it worked during the other side's turn
  double start_seconds = 0;     // that its server took to be ready and warm
  double accuracy_seconds = 0;
  std::string results;                       // the text of the file in [target] results
  std::string tool;                          // whose report it printed, as in Reported
  std::string errors;                        // its standard error
  std::map<std::string, std::string> files;  // that it wrote, by path; a digest stands for a large one

  // All that it says of itself.
  [[nodiscard]] std::string report() const { return results.empty() ? output : results + "\n" + output; }
};

bool speaks_of_no_memory(const std::string& log);

// Why a command did not succeed; nothing if it did. `name` is its key in arbor.toml, and `reason` is for a plain
// failure: an exit status or a signal.
std::optional<Failure> failure_of(const Finished& finished, std::string_view name, Reason reason);

// What a finished bench command measured.
Attempt<Run> read_run(Finished finished, const Spec& spec, const Units& units);

}  // namespace arbor
