#pragma once

#include "setup/init/ecosystem.h"

// All the ways in which a repository can be built and run, side by side.
namespace arbor {

using Ecosystems = std::vector<Ecosystem>;

// Whether `folder` is a project below the root, and the one that the user stands in.
bool stands_in(const Survey& survey, const std::string& folder);

// Where the project is: where the user stands in one; else at the root, unless that has no build file and a folder
// does.
std::string project_folder(const Survey& survey, const Invocation& given);

// The likeliest first, and scripts last. `project` is the survey within `folder`, and must outlive the result.
Ecosystems detect_all(const Survey& survey, const Survey& project, const std::string& folder, const Invocation& given);

struct Contender {
  const Ecosystem* ecosystem;
  Benchmark benchmark;
};

// Their benchmarks, the surest first.
std::vector<Contender> choices_in(const Ecosystems& ecosystems);

}  // namespace arbor
