#pragma once

#include "propose/proposer.h"
#include "propose/retry/constraint_set.h"

namespace arbor {

// Makes actions into nodes, and verdicts into the tree. commit() is the only way to become the best version.
class Campaign {
 public:
  // The references must outlive it.
  Campaign(CampaignState& state, Executor& executor, const Sources& sources)
      : m_state(state), m_executor(executor), m_sources(sources), m_tree(state.tree()), m_constraints(state) {}

  // Called once a node is stored, and when the campaign is prepared. The best version may be new if `is_keep`.
  std::function<void(bool is_keep)> on_record = [](bool /*is_keep*/) {};

  // Call first. Builds the original and the best version, and measures the baseline if that is still to do.
  void prepare();
  // Goes on with the node that a kill or an interrupt left without a verdict; if not `finish_it`, closes it for a later
  // retry.
  void settle_unfinished(bool finish_it);

  // Gives the executor the action, on top of the best version. One that needs no evaluation is committed at once.
  void submit(const Proposal& proposal) { submit(Node{.action = proposal.action, .score = proposal.score}); }
  // Returns its node. Nothing for a winner against a version that is no longer the best: that is submitted again.
  std::optional<NodeId> commit(Result result);
  // Both at once, past the executor's queue.
  NodeId attempt(Node node);

  // Makes `rest`, which is what `withdrawal` leaves, the best version.
  void withdraw(const Withdrawal& withdrawal, const Candidate& rest, const std::string& why);
  // Counts a failed run of the unchanged program, and throws once there are too many.
  void tolerate(const FailedRun& failed);
  [[nodiscard]] bool is_original_flaky() const { return m_original_failures > 0; }
  // Counts a failure of the best version that did not repeat. False if it is not that version's first.
  bool excuse(const FailedRun& failed);

  [[nodiscard]] const Spec& spec() const { return m_state.spec(); }
  [[nodiscard]] CampaignState& state() const { return m_state; }
  [[nodiscard]] const Tree& tree() const { return m_tree; }
  [[nodiscard]] Executor& executor() const { return m_executor; }
  [[nodiscard]] const Sources& sources() const { return m_sources; }
  [[nodiscard]] ConstraintSet& constraints() { return m_constraints; }
  [[nodiscard]] const Candidate& original() const { return m_tree.at(k_root).candidate; }
  [[nodiscard]] const Candidate& best() const { return m_tree.best().candidate; }
  // The original with just these keeps.
  [[nodiscard]] Attempt<Candidate> with_only(const std::vector<Keep>& keeps) const {
    return m_sources.assembled(m_tree, keeps);
  }

 private:
  void submit(Node node);
  // Gives `node` its parent, incumbent and candidate as of now. Returns its verdict, if it needs no evaluation.
  std::optional<Verdict> place(Node& node) const;
  [[nodiscard]] std::string diagnosis_of(const Node& node) const;
  void record(Node& node, const std::function<void()>& also = {});

  CampaignState& m_state;
  Executor& m_executor;
  const Sources& m_sources;
  const Tree& m_tree;
  ConstraintSet m_constraints;
  int m_original_failures = 0;
  std::set<NodeId> m_excused;
};

}  // namespace arbor
