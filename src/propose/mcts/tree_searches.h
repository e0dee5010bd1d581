#pragma once

#include "propose/agent/model_pool.h"
#include "propose/mcts/explorer.h"
#include "propose/proposer.h"

namespace arbor {

// The campaign's tree searches: the MCTS policy's own, and the subtree of each of the program's kernels. Subtrees come
// first, one at a time and the hottest first. All that is known of them is read from the tree, so a resume goes on.
class TreeSearches {
 public:
  // The references must outlive it.
  explicit TreeSearches(const ProposerSetup& setup);

  // As in Proposer.
  void tell(const Node& node);

  // The action that opens the next kernel's subtree, once the one before has had its verdict; or a finished subtree's
  // winner, to be evaluated end to end. `room` and `has_writers` say whether the present one can go on. `pending` is
  // what the executor has not answered yet.
  std::optional<Proposal> tend(const Headroom& room, bool has_writers, const std::vector<const Node*>& pending);

  // Whether the specialists' seats are for expansions now, and not for the Orchestrator's plans.
  [[nodiscard]] bool has_the_seats() const { return m_subtree || m_spec.search.policy == Policy::mcts; }
  // Nothing while it has to wait.
  std::optional<Mandate> next(const Headroom& room);
  // The one whose subtree is to be opened next.
  [[nodiscard]] std::optional<std::string> next_kernel() const;
  [[nodiscard]] bool has_subtree() const { return m_subtree.has_value(); }
  // Whether the open subtree has expansions or its winner under way.
  [[nodiscard]] bool is_waiting() { return m_is_winner_out || explorer_at(*m_subtree).search().under_way() > 0; }

  Explorer& explorer_of(const Lineage& lineage) { return explorer_at(lineage.root); }

 private:
  Explorer& explorer_at(NodeId root);
  [[nodiscard]] bool may_grow(const Headroom& room);

  CampaignState& m_state;
  const Sources& m_sources;
  const Repository& m_repository;
  const Spec& m_spec;
  const Tree& m_tree;
  const ModelPool& m_model_pool;
  uint64_t m_seed;
  NodeId m_first_new;
  std::map<NodeId, Explorer> m_explorers;  // by root
  std::set<std::string> m_opened;          // kernels
  std::optional<NodeId> m_subtree;         // the root of the one that is open
  bool m_is_winner_out = false;
  bool m_has_run_dry = false;  // a recording has no more for it
};

}  // namespace arbor
