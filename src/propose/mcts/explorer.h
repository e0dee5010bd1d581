#pragma once

#include <map>
#include <unordered_map>

#include "exec/git.h"
#include "propose/mcts/tree_search.h"
#include "store/records.h"
#include "store/tree.h"

namespace arbor {

// One tree search on the campaign's tree: it reads verdicts as merits, makes mandates of the policy's choices, and
// knows code that comes again.
class Explorer {
 public:
  // `baseline` is of the benchmark that judges it. The other references must outlive it.
  Explorer(const Spec& spec, const Baseline& baseline, const Tree& tree, const Repository& repository, NodeId root,
           uint64_t seed);

  Mandate next();
  // The next expansion of a recorded search, from its `subjects`. Nothing if there is none, or its parent is under way.
  std::optional<Mandate> next_in(const Strings& subjects);
  // One that another process began.
  void resume(const Lineage& lineage);
  void give_up(const Lineage& lineage) { search().tell_barren(lineage); }

  // `lineage` with the digest of these sources; or, where an earlier expansion has the same code, which one.
  tl::expected<Lineage, std::string> admit(Lineage lineage, const std::string& sources);

  // With all verdicts so far.
  TreeSearch& search();

 private:
  [[nodiscard]] Merit merit_of(const Node& node) const;
  [[nodiscard]] std::string digest_of(const std::string& sources) const;
  [[nodiscard]] std::string prefix_of(int number) const;
  [[nodiscard]] std::optional<NodeId> node_of(int number) const;
  [[nodiscard]] Mandate mandate_for(const Lineage& lineage) const;

  const Tree& m_tree;
  const Repository& m_repository;
  const Node& m_root;
  Objective m_objective;
  bool m_compares_values;  // and not ratios against the incumbent of the time, which take out a machine's drift
  std::unordered_map<NodeId, double> m_levels;  // of those that have been incumbents
  std::unordered_map<size_t, int> m_codes;      // by its hash, the expansion that had it first
  std::deque<std::optional<NodeId>> m_nodes;    // by the expansion's number
  TreeSearch m_search;
  NodeId m_unseen;
};

// Of a subtree's leader over the subtree's start.
double micro_advantage(const Node& leader, const Tree& tree);

}  // namespace arbor
