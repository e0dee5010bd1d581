#pragma once

#include <map>

#include "base/files.h"
#include "config/spec.h"
#include "store/candidate.h"
#include "workload/workload_type.h"

namespace arbor {

// Where the scripts find things.
struct Placement {
  std::string sources;                            // a folder beside them, or "."
  std::map<std::string, fs::path> private_files;  // the user's own, by their paths among the sources
  fs::path repository;                            // if Python packages may be installed from it
};

// Path -> content, of those scripts and what they read.
std::map<std::string, std::string> export_scripts(const Spec& spec, const Candidate& best, const Placement& placement,
                                                  const ExportPlan& plan);

// Whether they need the compiler wrappers, in the export folder's bin.
bool needs_wrappers(const Candidate& best);

}  // namespace arbor
