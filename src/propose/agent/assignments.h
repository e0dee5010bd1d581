#pragma once

#include "propose/agent/agent_runs.h"
#include "propose/agent/brief_context.h"
#include "propose/agent/differential_tests.h"
#include "propose/agent/model_specialist.h"
#include "propose/agent/patches.h"
#include "propose/agent/reading_tools.h"
#include "propose/proposer.h"

namespace arbor {

// Composes each agent for its one task: the brief, from the tree as it is now, and the work for its thread.
class Assignments {
 public:
  // The references must outlive it.
  Assignments(const ProposerSetup& setup, const KnownPatches& known, TaskThreads& threads)
      : Assignments(setup, known, threads, setup.state.store().bills_by_role()) {}

  // The caller sets its profile and its lessons.
  BriefContext& context() { return m_context; }
  // The same, with the findings, hints and tasks read again.
  const BriefContext& present_context();
  // `reviewed` is the change that a review is of; `wanted`, the number of actions for a plan.
  // A test that may not ask its model still runs the scripts that there are.
  std::function<Report()> work_for(const Task& task, const Action& reviewed, size_t wanted, bool may_ask);
  // Of a specialist that is at work, if it has measured a gain.
  [[nodiscard]] std::optional<Report> fastest_draft(TaskId task) const;

 private:
  Assignments(const ProposerSetup& setup, const KnownPatches& known, TaskThreads& threads,
              const std::map<std::string, Bill>& bills);
  std::function<Report()> expansion_for(const Task& task);
  [[nodiscard]] std::string tests_text(const Task& writer) const;
  Workbench workbench_for(const Task& task);

  CampaignState& m_state;
  const Sources& m_sources;
  const Store& m_store;
  const ModelPool& m_model_pool;
  Skills m_skills;
  BriefContext m_context;
  Library m_library;
  CostBudget m_cost_budget;
  ExperimentRunner m_run_experiment;
  DifferentialTests m_tests;
  std::optional<AgentRuns> m_agent;
  std::map<TaskId, std::weak_ptr<FastestDraft>> m_fastest_drafts;
};

// The built-in skills, and the user's. Throws a usage Error if a folder that `spec` names is not there.
Skills skills_for(const Spec& spec, Observer& observer);
// All that lasts for a campaign. Throws a usage Error if the statement that `spec` names is not there.
BriefContext brief_context_of(const Repository& repository, const Spec& spec, const Header& header, const Tree& tree,
                              const Skills& skills);

// Sets the findings, hints and tasks of `context`.
void catch_up(BriefContext& context, const Store& store);
// All that an outside agent is told.
std::string outside_brief(const std::string& prompt, const BriefContext& context, const Mandate& mandate);

}  // namespace arbor
