#include "propose/retry/constraint_set.h"

#include <algorithm>

#include "propose/agent/balance.h"

namespace arbor {

ConstraintSet::ConstraintSet(CampaignState& state)
    : m_spec(state.spec()),
      m_state(state),
      m_tree(state.tree()),
      m_causes(m_spec, m_tree.constraints()),
      m_shared_causes(m_spec, m_tree) {
  std::ranges::copy_if(m_tree.constraints(), std::back_inserter(m_users_constraints), &Constraint::is_users);
  m_causes.recall(m_tree, state.header().pardoned);
  for (const Node& node : m_tree.nodes()) {
    if (node.verdict && !node.is_side_branch()) m_shared_causes.tell(node);
  }
}

void ConstraintSet::enter(Node& node, const std::function<void()>& also) {
  if (!learns) return m_state.finish(node, constraints(), also);
  if (!node.is_side_branch()) m_causes.tell(node, true);
  m_state.finish(node, constraints(), also);
  if (const auto cause = m_shared_causes.tell(node)) {
    m_state.store().save(cause->finding);
    m_state.note("Critic: " + cause->finding.text);
    // Where the setting runs cleanly by itself, it is bad only for such patches, and the finding says so.
    if (const auto constraint = founded(cause->constraint, m_tree, m_spec)) constrain(*constraint);
  }
}

std::vector<Constraint> ConstraintSet::constraints() const {
  std::vector<Constraint> all = m_causes.constraints();
  all.insert(all.end(), m_users_constraints.begin(), m_users_constraints.end());
  return all;
}

void ConstraintSet::constrain(const Constraint& constraint) {
  if (!constraint.is_users) {
    m_causes.adopt(constraint, m_tree);
  } else if (std::ranges::count(m_users_constraints, constraint.conditions, &Constraint::conditions) == 0) {
    m_users_constraints.push_back(constraint);
  }
  m_state.constrain(constraints());
}

void ConstraintSet::lift(const Constraint& constraint) {
  std::erase(m_users_constraints, constraint);
  if (!constraint.is_users) m_state.header().pardoned.merge(m_causes.lift(constraint));
  m_state.constrain(constraints());
}

}  // namespace arbor
