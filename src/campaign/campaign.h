#pragma once

#include "campaign/best_branch.h"
#include "campaign/project.h"
#include "evaluate/claims.h"
#include "evaluate/evaluator.h"
#include "executor/slurm/allocation.h"
#include "propose/retry/constraint_set.h"
#include "state/campaign_state.h"
#include "workload/command/command_workload.h"

namespace arbor {

// Carries actions out: each becomes a node, goes through the gate, and is recorded.
class Campaign {
 public:
  // The references must outlive it.
  Campaign(const Project& project, const Spec& spec, CampaignState& state);

  // Call first. Builds the original and the best version, and measures the baseline if that is still to do.
  void prepare();

  // Tries `action` on top of the best version, and returns the node that has its verdict.
  NodeId attempt(const Action& action, const std::optional<Score>& score);
  // Goes on with the node that a kill or an interrupt left without a verdict; if not `finish_it`, closes it for a later
  // retry.
  void settle_unfinished(bool finish_it);

  // The parts of attempt(), for a candidate that is judged elsewhere.
  // Gives `node` its parent, incumbent and candidate as of now, and a verdict if it needs no measuring.
  void place(Node& node) const;
  [[nodiscard]] Bout bout_for(const Node& node) const;
  // Records `node` with the next id. `also` is stored in the same transaction. After a FailedRun, its action is still
  // to try.
  NodeId conclude(Node node, const Judgement& judgement, const Pairs& pairs, const std::function<void()>& also);

  // Measures the best version on the kernel's micro-benchmark, and returns the node that its subtree grows from.
  NodeId open_subtree(const std::string& kernel);

  // The original with just these keeps.
  Attempt<Version> build_with(const std::vector<Keep>& keeps);
  // Makes `version`, which is what `withdrawal` leaves, the best.
  void withdraw(const Withdrawal& withdrawal, const Version& version, const std::string& why);
  // Counts a failed run of the unchanged program, and throws once there are too many.
  void tolerate(const FailedRun& halt);
  [[nodiscard]] bool is_original_flaky() const { return m_original_failures > 0; }

  // Counts a failure of the best version that did not repeat. False if it is not that version's first.
  bool excuse(const FailedRun& halt);
  [[nodiscard]] std::optional<std::string> lack_of_guard(ChangeKind kind) const {
    return arbor::lack_of_guard(m_spec, m_baseline, kind);
  }
  [[nodiscard]] const Version& original() const { return m_station.original(); }
  [[nodiscard]] const Version& best() const { return m_best; }
  [[nodiscard]] const Rig& rig() const { return m_rig; }
  [[nodiscard]] const Tree& tree() const { return m_tree; }
  [[nodiscard]] ConstraintSet& constraints() { return m_constraints; }
  [[nodiscard]] CommandWorkload& lab() { return m_station.lab(); }
  // Null without [cluster].
  [[nodiscard]] Allocation* allocation() const { return m_allocation.get(); }

 private:
  NodeId carry_out(Node node);
  Station& station_for(const std::string& kernel);
  [[nodiscard]] Notebook notebook_for(const Node& node) const;
  void take_keep(Node& node);
  [[nodiscard]] std::string diagnosis_of(const Node& node) const;
  void record(Node& node, const std::function<void()>& also = {});

  const Project& m_project;
  const Spec& m_spec;
  CampaignState& m_state;
  const Tree& m_tree;
  Baseline& m_baseline;
  std::unique_ptr<Allocation> m_allocation;
  Site m_site;
  Station m_station;
  const Rig& m_rig;
  std::map<std::string, Station> m_micro_stations;
  ConstraintSet m_constraints;
  BestBranch m_branch;
  Version m_best;
  int m_original_failures = 0;
  std::set<NodeId> m_excused;
};

}  // namespace arbor
