#pragma once

#include <array>
#include <functional>
#include <list>
#include <memory>
#include <set>

#include "store/constraint.h"
#include "store/node.h"

namespace arbor {

// What the best version still has of a kept change: later keeps take over the knobs and settings that they set again.
struct Keep {
  NodeId node = k_root;
  Change change;
  // What it took over. Shared, as copies would double with each keep that takes over from two others.
  std::vector<std::shared_ptr<const Keep>> replaced;
};

// Takes a keep, or all but a part of it, out of the best version.
struct Withdrawal {
  NodeId keep = k_root;
  Change remainder;
  bool restores = false;  // what the keep replaced comes back, and not the defaults
};

// Of all finished nodes but the root, in memory or not.
struct Counts {
  struct Patches {
    size_t count = 0;
    std::vector<NodeId> latest;  // a few, in order
  };

  std::map<std::string, std::array<int, 3>> outcomes_by_category;  // in the order of Outcome
  std::map<std::string, Patches> patches_by_target;
};

// The shared working memory, as the search reads it. Ids count up from k_root.
//
// Expansions and specialists' patches that won nothing are most of a long campaign, and are seldom needed again. Given
// a loader, the tree evicts each once k_cached nodes have come after it, and loads it again on demand. A reference to
// one then lasts until k_cached others have been used since; any other lasts for ever. For one thread only.
class Tree {
 public:
  using Loader = std::function<Node(NodeId)>;
  static constexpr size_t k_cached = 200;

  explicit Tree(Loader load = {}) : m_load(std::move(load)) {}
  Tree(Tree&&) = default;
  Tree& operator=(Tree&&) = default;

  // Adds a node with the next id, or replaces one that has no verdict yet.
  void put(Node node);
  void set_constraints(std::vector<Constraint> constraints) { m_constraints = std::move(constraints); }

  // In order, without those that were evicted.
  [[nodiscard]] const std::list<Node>& nodes() const { return m_nodes; }
  [[nodiscard]] NodeId next_id() const { return static_cast<NodeId>(m_places.size()); }
  [[nodiscard]] const Node& at(NodeId id) const;
  [[nodiscard]] const Node& best() const { return at(m_best); }
  // The best on its micro-benchmark in the subtree that starts at `root`.
  [[nodiscard]] const Node& leader(NodeId root) const {
    return at(m_leaders.contains(root) ? m_leaders.at(root) : root);
  }
  // What `action` has to beat now.
  [[nodiscard]] const Node& incumbent_for(const Action& action) const {
    return action.lineage && !action.kernel.empty() ? leader(action.lineage->root) : best();
  }
  [[nodiscard]] const std::vector<Keep>& keeps() const { return m_keeps; }
  [[nodiscard]] const std::vector<Constraint>& constraints() const { return m_constraints; }
  [[nodiscard]] const Counts& counts() const { return m_counts; }
  // Whether an action from `origin`, and of no tree search, has had `node` as its only source.
  [[nodiscard]] bool was_taken_up(NodeId node, Origin origin) const { return m_taken_up.contains({node, origin}); }

 private:
  void evict();

  Loader m_load;
  std::list<Node> m_nodes;
  std::vector<Node*> m_places;      // by id; null for a node that was evicted
  mutable std::list<Node> m_cache;  // of evicted nodes, the latest used first
  std::vector<Keep> m_keeps;
  std::vector<Constraint> m_constraints;
  NodeId m_best = k_root;
  std::map<NodeId, NodeId> m_leaders;
  Counts m_counts;
  std::set<std::pair<NodeId, Origin>> m_taken_up;
};

// `keeps` once one more node is kept.
std::vector<Keep> keeps_after(std::vector<Keep> keeps, const Node& kept);

std::vector<Keep> keeps_after(std::vector<Keep> keeps, const Withdrawal& withdrawal);

}  // namespace arbor
