#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/text.h"

namespace arbor {

enum class Policy { heuristic, mcts };

// How a tree search picks the node to expand.
enum class Selection { uct, greedy, evolutionary };

// What an expansion's prompt draws from the tree: the parent's trajectory, its other children, both, or nothing.
enum class MemoryMode { inherit, compare, combine, clean_slate };

// In the order of MemoryMode.
inline const Strings& memory_mode_names() {
  static const Strings names{"inherit", "compare", "combine", "clean_slate"};
  return names;
}

struct SearchSpec {
  Policy policy = Policy::heuristic;
  std::optional<Strings> playbooks;    // unset: those that fit
  double exploration = 0.3;            // C in the scoring formula, and in UCT
  std::optional<int64_t> specialists;  // at work at once
  Strings skills;                      // absolute paths of folders
  bool knowledge = true;
  std::string statement;  // the absolute path of a file that tells models what the task is

  // Of the MCTS policy, and of a kernel's subtree.
  Selection selection = Selection::uct;
  std::optional<MemoryMode> memory;  // unset: a bandit chooses
  int64_t drafts = 3;
  double crossover = 0.15;  // its share of the expansions
  int64_t expansions = 12;  // in a subtree
};

// Where builds and measurements go in place of this machine.
struct ClusterSpec {
  std::string partition;
  std::string gpus;       // as Slurm takes them: "2" or "h100:2"
  double seconds = 3600;  // for one job
  int64_t jobs = 200;     // in flight
  Strings options;        // more of sbatch's and srun's
};

}  // namespace arbor
