#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/search.h"

namespace arbor {

using NodeId = int;
constexpr NodeId k_root = 0;

enum class Move { draft, mutation, crossover, repair };

inline std::string name_of(Move move) {
  return Strings{"draft", "mutation", "crossover", "repair"}.at(static_cast<size_t>(move));
}

inline std::string name_of(MemoryMode mode) {
  return memory_mode_names().at(static_cast<size_t>(mode));
}

// How a tree search came to one expansion.
struct Lineage {
  NodeId root = k_root;  // of the search: the baseline, or the start of a kernel's subtree
  int number = 0;        // from 1, in that search
  Move move = Move::draft;
  NodeId parent = k_root;
  std::optional<NodeId> mate;  // of a crossover
  MemoryMode memory = MemoryMode::clean_slate;
  std::vector<NodeId> trajectory, siblings;  // that its prompt recalls
  double value = 0;                          // the parent's, from 0 to 1, when it was chosen
  double bonus = 0;
  std::string code;  // a digest of what was written, without its comments
};

}  // namespace arbor
