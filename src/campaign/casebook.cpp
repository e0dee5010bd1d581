#include "campaign/casebook.h"

#include <algorithm>

#include "agents/balance.h"

namespace arbor {

Casebook::Casebook(const Spec& spec, Ledger& ledger)
    : m_spec(spec),
      m_ledger(ledger),
      m_tree(ledger.tree()),
      m_causes(spec, m_tree.constraints()),
      m_shared_causes(spec, m_tree) {
  std::ranges::copy_if(m_tree.constraints(), std::back_inserter(m_users_constraints), &Constraint::is_users);
  m_causes.recall(m_tree, ledger.header().pardoned);
  for (const Node& node : m_tree.nodes()) {
    if (node.verdict && !node.is_side_branch()) m_shared_causes.tell(node);
  }
}

void Casebook::enter(Node& node, const std::function<void()>& also) {
  if (!node.is_side_branch()) m_causes.tell(node, true);
  m_ledger.finish(node, constraints(), also);
  if (const auto cause = m_shared_causes.tell(node)) {
    m_ledger.store().save(cause->finding);
    m_ledger.note("Critic: " + cause->finding.text);
    // Where the setting runs cleanly by itself, it is bad only for such patches, and the finding says so.
    if (const auto constraint = founded(cause->constraint, m_tree, m_spec)) constrain(*constraint);
  }
}

std::vector<Constraint> Casebook::constraints() const {
  std::vector<Constraint> all = m_causes.constraints();
  all.insert(all.end(), m_users_constraints.begin(), m_users_constraints.end());
  return all;
}

void Casebook::constrain(const Constraint& constraint) {
  if (!constraint.is_users) {
    m_causes.adopt(constraint, m_tree);
  } else if (std::ranges::count(m_users_constraints, constraint.conditions, &Constraint::conditions) == 0) {
    m_users_constraints.push_back(constraint);
  }
  m_ledger.constrain(constraints());
}

void Casebook::lift(const Constraint& constraint) {
  std::erase(m_users_constraints, constraint);
  if (!constraint.is_users) m_ledger.header().pardoned.merge(m_causes.lift(constraint));
  m_ledger.constrain(constraints());
}

}  // namespace arbor
