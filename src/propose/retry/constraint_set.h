#pragma once

#include "propose/retry/root_cause.h"
#include "propose/retry/shared_cause.h"
#include "state/campaign_state.h"

namespace arbor {

// What the Critic has made of the failures so far, and the constraints that follow: its own, and the user's.
class ConstraintSet {
 public:
  // Takes up the stored campaign. The references must outlive it.
  explicit ConstraintSet(CampaignState& state);

  bool learns = true;  // the ablation measures what that is worth

  // Stores a node that has its verdict, and what is learnt from it. `also` is stored in the same transaction.
  void enter(Node& node, const std::function<void()>& also);

  // Binds later candidates by the user's constraint, or by one that founded() has passed.
  void constrain(const Constraint& constraint);
  void lift(const Constraint& constraint);

  [[nodiscard]] const RootCauses& causes() const { return m_causes; }
  [[nodiscard]] const SharedCauses& shared_causes() const { return m_shared_causes; }

 private:
  [[nodiscard]] std::vector<Constraint> constraints() const;

  const Spec& m_spec;
  CampaignState& m_state;
  const Tree& m_tree;
  RootCauses m_causes;
  SharedCauses m_shared_causes;
  std::vector<Constraint> m_users_constraints;
};

}  // namespace arbor
