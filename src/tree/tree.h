#pragma once

#include <deque>
#include <memory>

#include "tree/constraint.h"
#include "tree/node.h"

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

// The shared working memory, as the search reads it. Ids count up from k_root, and references stay valid.
class Tree {
 public:
  // Adds a node with the next id, or replaces one that has no verdict yet.
  void put(Node node);
  void set_constraints(std::vector<Constraint> constraints) { m_constraints = std::move(constraints); }

  [[nodiscard]] const std::deque<Node>& nodes() const { return m_nodes; }
  [[nodiscard]] NodeId next_id() const { return static_cast<NodeId>(m_nodes.size()); }
  [[nodiscard]] const Node& at(NodeId id) const { return m_nodes.at(static_cast<size_t>(id)); }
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

 private:
  std::deque<Node> m_nodes;
  std::vector<Keep> m_keeps;
  std::vector<Constraint> m_constraints;
  NodeId m_best = k_root;
  std::map<NodeId, NodeId> m_leaders;
};

// `keeps` once one more node is kept.
std::vector<Keep> keeps_after(std::vector<Keep> keeps, const Node& kept);

std::vector<Keep> keeps_after(std::vector<Keep> keeps, const Withdrawal& withdrawal);

}  // namespace arbor
