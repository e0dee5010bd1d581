#include "propose/agent/turns.h"

#include <algorithm>

namespace arbor {

void Turns::note(Party party, double seconds) {
  Use& use = party == Party::rules ? m_rules : m_agents;
  ++use.turns;
  use.seconds += seconds;
}

bool Turns::are_rules_due(NodeId best) const {
  const bool counts_turns = m_spec.budget.candidates || m_spec.budget.stall;
  return m_spec.team.agent && m_rules_idle_at != best && seconds_owed() > 0 &&
         (!counts_turns || m_agents.turns > 2 * m_rules.turns + 1);
}

bool Turns::are_rules_overdue() const {
  constexpr double k_most_patience = 600;
  return seconds_owed() >= std::min(k_most_patience, m_spec.budget.seconds / 4);
}

}  // namespace arbor
