#pragma once

#include <map>
#include <string>

#include "base/text.h"
#include "config/knob.h"

namespace arbor {

using Environment = std::map<std::string, std::string>;

// Toolchain ("gcc", "clang", "rust", "go") -> flags added after the build's own.
using Flags = std::map<std::string, Strings>;

// One playbook step, resolved for this machine. It is whole in itself, so a campaign outlives changes to playbooks.
struct Setting {
  std::string id;
  std::string title;
  Flags flags;
  Environment env;
  std::string preload;   // a library for check and bench
  Flags training_flags;  // for profile-guided optimisation: the build that records into "{profile}"
  std::string merge;     // a command that turns those records into a profile
  Strings args;          // for a server, through ARBOR_ARGS
  std::string prepare;   // a command that makes files for it, such as other weights, in "{prepared}"
  bool rebuild = false;  // the build depends on it
  bool ties_to_cpu = false;
  std::string post_link;  // a command that rewrites the built programs, and may run "{bench}" to learn how

  bool operator==(const Setting&) const = default;
};

// Group -> setting. Settings of one group, such as two allocators, replace each other.
using Settings = std::map<std::string, Setting>;

// Whether some setting is profile-guided, so that its build takes a training run.
bool needs_training(const Settings& settings);
// For training, or for a post-link step.
bool build_runs_benchmark(const Settings& settings);

// The commands that follow a build with these settings, as one script; empty if there are none.
std::string post_link_script(const Settings& settings, const std::string& bench);

// One version of the program. It carries every kind of change through the one gate.
struct Candidate {
  std::string tree;  // the git tree of its sources
  KnobValues knobs;  // only those away from their defaults
  Settings settings;
  int padding = 0;          // bytes linked in front of the code, to tell a gain from a lucky layout
  bool from_clean = false;  // its build may reuse nothing of another version's
  // A commit of the user's own, where it is no patch of the original. It is set up and built by itself, and nothing in
  // it is frozen.
  std::string revision;
  std::string fault;  // for sources with planted faults, the one that is switched on; see source/planting.h

  bool operator==(const Candidate&) const = default;
};

// What an action does to the version that it starts from.
struct Change {
  Strings patches;
  KnobValues knobs;
  Settings settings;

  bool operator==(const Change&) const = default;
  [[nodiscard]] bool empty() const { return patches.empty() && knobs.empty() && settings.empty(); }
  // Whether the two set the same knob or group, or hold the same patch.
  [[nodiscard]] bool overlaps(const Change& other) const;
  void add(const Change& other);
};

// How many full builds it takes to make `change` to `from`; a patch counts as a part of one.
double builds_needed(const Change& change, const Candidate& from);

// How to use a setting without Arbor: "gcc flags: -O3", "LD_PRELOAD=...".
Strings usage_of(const Setting& setting);

// "BATCH=32, THREADS=4".
std::string describe(const KnobValues& knobs);

}  // namespace arbor
