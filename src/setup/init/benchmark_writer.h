#pragma once

#include "campaign/project.h"
#include "setup/init/proposal.h"
#include "state/observer.h"

namespace arbor {

constexpr const char* k_benchmark_folder = "arbor-bench";

// Has a model write a seeded benchmark, and puts its commands into `proposal`, with notes on what it reaches. Returns
// its files by their paths, and writes none. `model_table` is the configuration's [model]. Throws an Error if the
// project does not build, or the model comes to no benchmark that works.
std::map<std::string, std::string> write_benchmark(const Project& project, ConfigProposal& proposal,
                                                   const std::string& model_table, Observer& observer);

}  // namespace arbor
