#pragma once

#include <cmath>
#include <deque>
#include <random>
#include <set>
#include <unordered_map>
#include <vector>

#include "propose/mcts/memory_bandit.h"
#include "store/lineage.h"

namespace arbor {

// What a tree search learns of one version.
struct Merit {
  std::optional<double> level;  // higher is better, on any scale; nothing if it is broken
  double headroom = 1;          // the share of the roofline that it leaves
};

// KernelEvolve's search, as ask and tell: independent drafts, then mutations and crossovers of the nodes that the
// selection rule picks, and repairs of broken ones. Any number of expansions may be under way.
class TreeSearch {
 public:
  // `spec` must outlive it. The root must have a level.
  TreeSearch(const SearchSpec& spec, NodeId root, const Merit& merit, uint64_t seed);

  // The next expansion. It counts as a visit at once, which steers the next ones elsewhere.
  Lineage ask();
  // The same, for a move that is given.
  Lineage ask(Move move, NodeId parent, std::optional<NodeId> mate);
  // Counts an expansion that another process asked for.
  void resume(const Lineage& lineage);

  void tell(NodeId node, const Lineage& lineage, const Merit& merit);
  // It gave no node.
  void tell_barren(const Lineage& lineage);
  // A version from elsewhere, which may be a parent from now on.
  void adopt(NodeId node, NodeId parent, const Merit& merit);

  [[nodiscard]] int asked() const { return m_asked; }
  [[nodiscard]] int under_way() const { return static_cast<int>(m_under_way.size()); }

 private:
  struct Branch {
    NodeId node = k_root;
    int parent = -1;  // an index, as are the children
    std::vector<int> children;
    std::vector<int> best_children;  // the best first
    int depth = 0;
    Merit merit;
    double best = -HUGE_VAL;  // the highest level in it and below
    int expansions = 0;       // of itself
    int visits = 0;           // expansions of it and below
    int wins = 0;             // those that beat their parent
    int repairs = 0;          // in a row, that led to it
  };

  struct Pick {
    int branch = 0;
    double value = 0;
    double bonus = 0;
  };

  [[nodiscard]] const Branch& at(int index) const { return m_branches[static_cast<size_t>(index)]; }
  Branch& at(int index) { return m_branches[static_cast<size_t>(index)]; }
  [[nodiscard]] bool is_in_play(int index) const { return index >= 0 && at(index).depth >= at(m_anchor).depth; }
  [[nodiscard]] double worth(double level) const;
  [[nodiscard]] Pick descend() const;
  void rank_among(std::vector<int>& best, int branch, size_t most) const;
  Pick select();
  int tournament();
  std::optional<NodeId> mate_for(int branch);
  [[nodiscard]] std::vector<NodeId> trajectory_of(int branch) const;
  [[nodiscard]] std::vector<NodeId> children_of(int branch) const;

  const SearchSpec& m_spec;
  std::deque<Branch> m_branches;
  std::unordered_map<NodeId, int> m_indices;
  std::vector<int> m_population;  // the best, best first
  std::deque<int> m_broken;       // and not yet repaired
  std::set<int> m_under_way;      // by number
  MemoryBandit m_bandit;
  int m_anchor = 0;  // where UCT starts: the root, until the best node is very far below it
  std::mt19937_64 m_random;
  int m_asked = 0;
  int m_repairs = 0;
};

}  // namespace arbor
