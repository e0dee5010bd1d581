#pragma once

#include "agents/model_specialist.h"
#include "agents/patches.h"
#include "agents/reading_tools.h"
#include "agents/situation.h"
#include "campaign/agent_runs.h"
#include "campaign/session.h"

namespace arbor {

// Composes each agent for its one task: the brief, from the tree as it is now, and the work for its thread.
class Assignments {
 public:
  // The references must outlive it.
  Assignments(Session& session, const Roster& roster, const KnownPatches& known, Workers& workers)
      : Assignments(session, roster, known, workers, session.ledger().store().bills_by_role()) {}

  // The caller sets its profile and its lessons.
  Situation& situation() { return m_situation; }
  // The same, with the findings, hints and tasks read again.
  const Situation& present_situation();
  // `reviewed` is the change that a review is of; `wanted`, the number of actions for a plan.
  std::function<Report()> work_for(const Task& task, const Action& reviewed, size_t wanted);

 private:
  Assignments(Session& session, const Roster& roster, const KnownPatches& known, Workers& workers,
              const std::map<std::string, Bill>& bills);
  std::function<Report()> expansion_for(const Task& task);

  Session& m_session;
  const Store& m_store;
  const Roster& m_roster;
  Skills m_skills;
  Situation m_situation;
  Library m_library;
  Purse m_purse;
  Testbed m_testbed;
  std::optional<AgentRuns> m_agent;
};

// The built-in skills, and the user's. Throws a usage Error if a folder that `spec` names is not there.
Skills skills_for(const Spec& spec, Observer& observer);
// All that lasts for a campaign. Throws a usage Error if the statement that `spec` names is not there.
Situation situation_of(const Project& project, const Spec& spec, const Header& header, const Tree& tree,
                       const Skills& skills);

// Sets the findings, hints and tasks of `situation`.
void catch_up(Situation& situation, const Store& store);
// All that an outside agent is told.
std::string outside_brief(const std::string& prompt, const Situation& situation, const Mandate& mandate);

}  // namespace arbor
