#pragma once

#include "propose/agent/assignments.h"
#include "propose/agent/task_board.h"

namespace arbor {

// Gives the board's tasks their threads and takes their reports back. It starts again those that a kill, an outage or a
// model's limits have cut short, and knows which models cannot be used now. AgentProposer decides which new ones start.
class TaskRunner {
 public:
  // The references must outlive it. A plan is asked for `plan_size` actions.
  TaskRunner(const ProposerSetup& setup, TaskBoard& board, size_t plan_size);

  void launch(Task task);
  // Takes in what has ended, starts again what can go on, and does the builds and runs that specialists have queued.
  void tend();

  // Open tasks, but for those that are parked: `working`, with no thread.
  [[nodiscard]] int count(Duty duty, std::initializer_list<Stage> stages) const;
  // Its model is being left alone after an outage.
  [[nodiscard]] bool is_down(const Task& task) const;
  // It has taken so long that nothing should wait for it.
  [[nodiscard]] bool is_overdue(const Task& task) const;
  [[nodiscard]] double age_of(const Task& task) const;
  // What went wrong with a model that has not answered since.
  [[nodiscard]] std::optional<std::string> outage() const;
  // What the budget in dollars could not pay for; empty while it can.
  [[nodiscard]] const std::string& out_of_money() const { return m_out_of_money; }

  // Whether that has happened since it was last called.
  bool has_plan_failed() { return std::exchange(m_has_plan_failed, false); }

  [[nodiscard]] Assignments& assignments() { return m_assignments; }
  [[nodiscard]] TaskThreads& threads() { return m_threads; }

 private:
  void go_without_model(const Task& task, const std::string& why);
  struct Outage {
    std::string detail;
    double until = 0;
  };

  void take(const Task& task, Report report);
  [[nodiscard]] bool goes_again(const Task& task, const ModelFailure& failure);
  [[nodiscard]] double seconds_after_verdicts() const;  // of the patches that wait for one
  [[nodiscard]] NodeId base_for(const Task& task) const;

  const Spec& m_spec;
  CampaignState& m_state;
  const ModelPool& m_model_pool;
  TaskBoard& m_board;
  size_t m_plan_size;

  std::map<const ModelClient*, Outage> m_outages;
  std::map<const ModelClient*, int> m_rejections;  // in a row
  std::map<TaskId, int> m_restarts;
  std::map<TaskId, double> m_started;
  std::set<TaskId> m_without_model;
  std::string m_out_of_money;
  bool m_has_plan_failed = false;

  Assignments m_assignments;
  TaskThreads m_threads;  // last, as its threads use all the rest
};

}  // namespace arbor
