#pragma once

#include <functional>

#include "propose/mcts/tree_search.h"

namespace arbor {

// Grows a TreeSearch on made-up versions. Node ids count up from 1, and the root's level is 0.
class Landscape {
 public:
  // The level of a child, given its lineage and its parent's level; nothing if it is broken.
  using Writer = std::function<std::optional<double>(const Lineage&, double)>;

  explicit Landscape(SearchSpec settings, uint64_t seed = 1)
      : spec(std::move(settings)), search(spec, k_root, {0}, seed) {}

  void grow(int expansions, const Writer& write) {
    for (int done = 0; done < expansions; ++done) answer(search.ask(), write);
  }

  void answer(const Lineage& lineage, const Writer& write) {
    const std::optional<double> level = write(lineage, levels.at(static_cast<size_t>(lineage.parent)));
    search.tell(static_cast<NodeId>(levels.size()), lineage, {level});
    levels.push_back(level.value_or(levels.at(static_cast<size_t>(lineage.parent))));
    best = std::max(best, level.value_or(best));
    asked.push_back(lineage);
  }

  SearchSpec spec;
  TreeSearch search;
  std::vector<double> levels{0};  // a broken node has its parent's
  std::vector<Lineage> asked;
  double best = 0;
};

}  // namespace arbor
