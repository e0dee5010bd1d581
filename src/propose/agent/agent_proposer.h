#pragma once

#include "propose/agent/task_runner.h"
#include "propose/agent/turns.h"
#include "propose/orchestrator.h"

namespace arbor {

// The agents that think while the gate measures: it decides which tasks start, and when the campaign waits for them.
class AgentProposer {
 public:
  // The references must outlive it.
  AgentProposer(Session& session, const ModelPool& model_pool, Orchestrator& orchestrator, uint64_t seed);

  // Call with each new incumbent's profile.
  void consider(const Profile& profile);
  void advise(const std::vector<Lesson>& lessons) { m_runner.assignments().context().lessons = lessons; }
  // The next plan need not wait for the last one's verdicts.
  void heed_hint() { m_has_new_hint = true; }

  void tend() { m_runner.tend(); }
  // Closes the tasks whose changes have had their verdicts, and starts nothing.
  void take_verdicts() { m_board.take_verdicts(); }
  // Gives free seats the best actions, and asks for more where there are none.
  void dispatch(const Room& room, double gap);
  // A specialist's change, or a subtree's winner. `pending` is what is out on a cluster.
  std::optional<Choice> next_change(const Room& room, const std::vector<const Node*>& pending);

  // What the rules may use of `room`, if they may take a step now.
  [[nodiscard]] std::optional<Room> room_for_rules(Room room) const;
  [[nodiscard]] Turns& turns() { return m_turns; }
  void pause_agents() { m_runner.threads().pause_agents(); }
  // False if there is nothing to wait for but the cluster.
  bool wait();

  // Whether the Critic has asked, since the last call, for the best version to be run again.
  bool doubts_best() { return m_runner.doubts_best(); }
  // The budget in dollars, once that has run out and all that was paid for has had its verdict.
  [[nodiscard]] std::optional<Stop> out_of_money() const;
  // Why it has nothing at work, where that is not just for want of ideas.
  [[nodiscard]] std::optional<Stop> reason_to_be_idle() const;
  [[nodiscard]] bool lacks_room() const { return m_lacks_room; }

 private:
  [[nodiscard]] int expected_changes() const;
  [[nodiscard]] bool has_agents_at_work() const;
  [[nodiscard]] bool has_writers() const;
  bool expand(const Room& room);
  void plan();
  void start_best(const Room& room, double gap);

  Session& m_session;
  CampaignState& m_state;
  const ModelPool& m_model_pool;
  Orchestrator& m_orchestrator;
  bool m_has_agent;
  int m_seats;
  TreeSearches m_searches;
  TaskBoard m_board;
  Turns m_turns;

  std::optional<std::pair<NodeId, int64_t>> m_planned_at;  // the best node, and the writers closed
  bool m_has_new_hint = false;
  bool m_lacks_room = false;
  size_t m_tasks_out = 0;  // on a cluster

  TaskRunner m_runner;  // last, as its threads use all the rest
};

}  // namespace arbor
