#pragma once

#include "llm/cost_budget.h"
#include "propose/agent/outside_agent.h"
#include "propose/agent/task_threads.h"
#include "propose/proposer.h"

namespace arbor {

// Runs [agent] command in a private checkout of the best version, and takes the change that it leaves there.
class AgentRuns {
 public:
  // The references must outlive it.
  AgentRuns(const AgentSpec& spec, Evaluator& evaluator, const CampaignState& state, CostBudget& cost_budget,
            TaskThreads& threads);

  // Makes a checkout of `sources` for the task's seat, with the best version's build, and returns the work for its
  // thread.
  std::function<Report()> prepare(const Task& task, const std::string& brief, const std::string& sources);

 private:
  // `there` is what the checkout held at the start that is no source.
  Report work(const Task& task, Job job, const Checkout& checkout, const Version& base,
              const std::set<std::string>& there);
  [[nodiscard]] std::string patch_in(const fs::path& folder, const Version& base,
                                     const std::set<std::string>& there) const;

  const AgentSpec& m_spec;
  OutsideAgent m_agent;
  Evaluator& m_evaluator;
  const Tree& m_tree;
  Commands& m_commands;
  const Store& m_store;
  CostBudget& m_cost_budget;
  TaskThreads& m_threads;
  std::atomic<double> m_dearest = 0;
};

}  // namespace arbor
