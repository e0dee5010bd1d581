#pragma once

#include "executor/slurm/slurm_executor.h"
#include "state/campaign_state.h"

namespace arbor {

// Where a search stands against its budgets and its target: the arithmetic of budget.h, on the ledger as it is now.
class Pacing {
 public:
  // The references must outlive it.
  Pacing(const Spec& spec, CampaignState& state, const JobQueue& jobs);

  // Counts the verdicts that are new, and says whether a limit ends the search. `promise` is the knob model's.
  std::optional<Stop> catch_up(double promise);
  // Lets the meter run until only the closing proof's reserve is left.
  void reserve_for_proof() { m_state.allow_all_but(reserve()); }
  // Until the next reserve_for_proof(), lets the meter run into the overdraft, if `action` may have it for the asking.
  void lend_to(const Action& action);
  void warn_of_a_small_budget();

  // What is left for the search, beside the jobs that are out.
  [[nodiscard]] Room room() const;
  // For one more candidate of the rules' beside those.
  [[nodiscard]] bool has_place() const;
  // The share of the target that is still to be gained; 0 where there is none.
  [[nodiscard]] double gap() const;

  // The limit that leaves too little for `action`, if one does.
  [[nodiscard]] std::optional<Stop> stop_before(const Action& action) const {
    return stop_short_of(least_for(action), may_borrow(action));
  }
  // Whichever of runs and time is shorter.
  [[nodiscard]] std::optional<Stop> out_of_room() const;
  [[nodiscard]] Stop nothing_left(bool has_writers) const;

 private:
  struct Allowance {
    Amount left;       // for the search, with the overdraft
    Amount overdraft;  // what it may borrow from the proof's reserve
  };

  [[nodiscard]] Amount reserve() const { return proof_reserve(m_tree, m_spec.budget, m_baseline, m_promise); }
  [[nodiscard]] Allowance allowance() const;
  [[nodiscard]] bool may_borrow(const Action& action) const;
  [[nodiscard]] std::optional<Stop> stop_short_of(const Amount& next, bool borrows = false) const;
  [[nodiscard]] Amount least_for(const Action& action) const;
  [[nodiscard]] double speedup() const;

  const Spec& m_spec;
  CampaignState& m_state;
  const Tree& m_tree;
  const Baseline& m_baseline;
  const JobQueue& m_jobs;
  Tally m_tally;
  double m_promise = 0;
};

}  // namespace arbor
