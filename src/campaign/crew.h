#pragma once

#include "agents/orchestrator.h"
#include "campaign/assignments.h"
#include "campaign/task_board.h"

namespace arbor {

// The agents that think while the gate measures: it decides which tasks start, and when the campaign waits for them.
class Crew {
 public:
  // The references must outlive it.
  Crew(Session& session, const Roster& roster, Orchestrator& orchestrator, uint64_t seed);

  // Call with each new incumbent's profile.
  void consider(const Profile& profile);
  void advise(const std::vector<Lesson>& lessons) { m_assignments.situation().lessons = lessons; }

  // Takes in what has ended, and does the builds and runs that specialists have queued.
  void tend();
  // Closes the tasks whose changes have had their verdicts, and starts nothing.
  void take_verdicts() { m_board.take_verdicts(); }
  // Gives free seats the best actions, and asks for more where there are none.
  void dispatch(const Room& room, double gap);
  // A specialist's change, or a subtree's winner. `pending` is what is out on a cluster.
  std::optional<Choice> next_change(const Room& room, const std::vector<const Node*>& pending);
  // What the rules may use of `room`, if they may take a step now.
  [[nodiscard]] std::optional<Room> room_for_rules(Room room) const;
  // Outside agents take the whole machine, so the rules get turns between theirs.
  [[nodiscard]] bool owes_rules_a_turn() const;
  void note_turn(bool of_rules, double seconds);
  // The rules have nothing to try on the best version.
  void note_rules_are_idle() { m_rules_idle_at = m_ledger.tree().best().id; }

  void hush() { m_workers.hush(); }
  // The next plan need not wait for the last one's verdicts.
  void heed_hint() { m_has_new_hint = true; }
  // False if there is nothing to wait for but the cluster.
  bool wait();
  // Whether the Critic has asked, since the last call, for the best version to be run again.
  bool doubts_best() { return std::exchange(m_doubts_best, false); }

  // The budget in dollars, once that has run out and all that was paid for has had its verdict.
  [[nodiscard]] std::optional<Stop> out_of_money() const;
  // Why it has nothing at work, where that is not just for want of ideas.
  [[nodiscard]] std::optional<Stop> reason_to_be_idle() const;
  [[nodiscard]] bool lacks_room() const { return m_lacks_room; }

 private:
  struct Outage {
    std::string detail;
    double until = 0;
  };

  [[nodiscard]] int count(Duty duty, std::initializer_list<Stage> stages) const;
  [[nodiscard]] int expected_changes() const;
  [[nodiscard]] bool is_down(const Task& task) const;
  // It has taken so long that nothing should wait for it.
  [[nodiscard]] bool is_overdue(const Task& task) const;
  void take(const Task& task, const Report& report);
  [[nodiscard]] bool goes_again(const Task& task, const ModelFailure& failure);
  void launch(Task task);
  [[nodiscard]] bool has_writers() const;
  [[nodiscard]] NodeId base_for(const Task& task) const;
  bool expand(const Room& room);
  void plan();
  void start_best(const Room& room, double gap);

  Session& m_session;
  Ledger& m_ledger;
  const Roster& m_roster;
  Orchestrator& m_orchestrator;
  bool m_has_agent;
  int m_seats;
  TreeSearches m_searches;
  TaskBoard m_board;
  std::map<const Voice*, Outage> m_outages;
  std::map<TaskId, int> m_restarts;
  std::optional<std::pair<NodeId, int64_t>> m_planned_at;  // the best node, and the writers closed
  bool m_plans_by_rules = false;                           // this once
  std::string m_out_of_money;
  bool m_lacks_room = false;
  size_t m_tasks_out = 0;  // on a cluster
  bool m_doubts_best = false;
  bool m_has_new_hint = false;
  std::map<TaskId, double> m_started;
  Amount m_agents_turns, m_rules_turns;  // `runs` counts the turns
  NodeId m_rules_idle_at = -1;
  Assignments m_assignments;
  Workers m_workers;  // last, as its threads use all the rest
};

}  // namespace arbor
