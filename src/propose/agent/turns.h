#pragma once

#include "config/spec.h"
#include "store/lineage.h"

namespace arbor {

// Outside agents take the whole machine, so the rules get turns between theirs: about a third of the time. Models take
// none of it, and then the rules are never due. Nothing here has an effect.
class Turns {
 public:
  enum class Party { agents, rules };

  // `spec` must outlive it.
  explicit Turns(const Spec& spec) : m_spec(spec) {}

  // One of the party's candidates has been evaluated.
  void note(Party party, double seconds);
  void note_wait_for_agents(double seconds) { m_agents.seconds += seconds; }
  // The rules have nothing to try on this version.
  void note_rules_are_idle(NodeId best) { m_rules_idle_at = best; }

  // Then no agent is to start.
  [[nodiscard]] bool are_rules_due(NodeId best) const;
  // Then those at work are to stand still. That may break their connections, so the rules wait long for it.
  [[nodiscard]] bool are_rules_overdue() const;

 private:
  struct Use {
    int64_t turns = 0;
    double seconds = 0;
  };

  [[nodiscard]] double seconds_owed() const { return m_agents.seconds - 2 * m_rules.seconds; }

  const Spec& m_spec;
  Use m_agents, m_rules;
  NodeId m_rules_idle_at = -1;
};

}  // namespace arbor
