#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "base/files.h"
#include "config/engine.h"
#include "store/candidate.h"
#include "store/verdict.h"

namespace arbor {

// One thing to try, and when it is worth trying. docs/configuration.md describes the file.
struct Step {
  Setting setting;  // its `preload` is a bare file name, and its values may hold placeholders such as "{cores}"
  std::string group;
  std::string category;
  double speedup = 1.1;  // of the time that it reaches
  double speedup_from_o0 = 1;
  Metrics reaches;  // profile group -> the part of that group's time that it can affect

  Strings toolchains;    // the build must use one of them; empty: any program
  std::string library;   // a regular expression that some loaded library must match
  double memory = 0;     // the least peak memory, in bytes
  std::string worth_it;  // a command that fails where the step cannot gain
  std::string probe;     // a command that must succeed
  std::string remedy;    // what to install where the probe fails, or the library to preload is missing

  Strings needs, excludes;  // other steps of its playbook
  std::string device;       // "cpu", "gpu", "cuda" or "rocm"; empty: any
  int64_t gpus = 0;         // the least
  double capability = 0;    // the least, of a CUDA device
  double least_concurrency = 0, most_concurrency = INFINITY;
  bool needs_real_prompts = false;
  bool needs_distinct_prompts = false;
  bool is_only_a_remedy = false;
};

struct Playbook {
  std::string name;
  std::vector<Step> steps;
  std::optional<EngineFacts> engine;  // then it is for servers of this name only
};

// Throws a usage Error with the file, line and key.
Playbook parse_playbook(std::string_view text, const fs::path& file);

// Those built in, and the *.toml in `user_folder`, which replace built-in ones of the same name.
std::vector<Playbook> load_playbooks(const fs::path& user_folder);

// $ARBOR_HOME, by default $XDG_DATA_HOME/arbor.
fs::path arbor_home();

}  // namespace arbor
