#pragma once

#include "propose/proposer.h"

namespace arbor {

// Decides what to try next: it asks each proposer in turn, and takes the proposal that scores highest.
class Orchestrator {
 public:
  // The references must outlive it.
  Orchestrator(CampaignState& state, const Executor& executor, Scorer& scorer, Proposers proposers)
      : m_state(state), m_executor(executor), m_scorer(scorer), m_proposers(std::move(proposers)) {}

  // Tells the scorer and the proposers of the verdicts that are new to them.
  void catch_up();
  void consider(const Profile& profile);
  // Nothing if there is nothing to try now.
  std::optional<Proposal> pick();

  // These ask every proposer; see Proposer.
  bool wait();
  std::optional<Stop> reason_to_stop(bool is_idle);

 private:
  [[nodiscard]] bool is_open(const Proposal& proposal) const;
  Proposal best_of(std::vector<Proposal> proposals, const Headroom& room);

  CampaignState& m_state;
  const Executor& m_executor;
  Scorer& m_scorer;
  Proposers m_proposers;
  NodeId m_untold = k_root;
};

}  // namespace arbor
