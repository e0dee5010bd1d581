#pragma once

#include "propose/agent/model_pool.h"
#include "propose/agent/patches.h"
#include "propose/agent/report.h"
#include "propose/mcts/tree_searches.h"
#include "propose/proposer.h"
#include "propose/scorer.h"

namespace arbor {

// The open tasks, and what follows from each report and each verdict. Every step is stored, so a resume goes on from
// it. It starts nothing: TaskRunner does.
class TaskBoard {
 public:
  // The references must outlive it.
  TaskBoard(const ProposerSetup& setup, TreeSearches& searches);

  [[nodiscard]] const std::map<TaskId, Task>& open() const { return m_open; }
  [[nodiscard]] const KnownPatches& known_patches() const { return m_known; }
  // Stores a new or changed task.
  const Task& put(Task task);
  void close(Task task, const std::string& outcome);
  void propose(const Mandate& mandate);
  // Opens the differential test that goes with a writer's task, if it gets one.
  void begin_test(Task& writer);

  void take_report(Task task, const Report& report);
  // Closes the tasks whose nodes have their verdicts now.
  void take_verdicts();
  // The next change that is ready, made to fit the best version. `pending` is what the executor has not answered yet.
  // One whose writer has not measured at least `least_advantage` waits.
  std::optional<Proposal> next_change(const std::vector<const Node*>& pending, double least_advantage);

  // Writers' tasks that have closed; and how many of the latest in a row gave no candidate, with the last one's reason.
  [[nodiscard]] int64_t closed_writers() const { return m_closed_writers; }
  [[nodiscard]] int barren() const { return m_barren; }
  [[nodiscard]] const std::string& last_barren() const { return m_last_barren; }

 private:
  void take_change(Task task, const Report& report);
  void take_expansion(Task task);
  void take_review(const Task& task, const Report& report);
  void test_patch(Task& writer, NodeId base);
  [[nodiscard]] bool was_tested_on_other_code(const Task& writer) const;
  [[nodiscard]] Attempt<Candidate> in_place_of_rivals(const Task& task) const;
  void take_diagnosis(const Task& task, const Report& report);
  void follow_up(const Task& task, const Node& node);
  void ask_about_failures(const Node& node);
  void drop(const Task& task, const std::string& why);
  // Why it should not go to the gate, if so.
  [[nodiscard]] std::optional<std::string> objection_to(const Change& change, bool is_of_best = true) const;

  CampaignState& m_state;
  const Sources& m_sources;
  ConstraintSet& m_constraints;
  const Tree& m_tree;
  const ModelPool& m_model_pool;
  TreeSearches& m_searches;
  std::map<TaskId, Task> m_open;
  KnownPatches m_known;
  NodeId m_unseen = k_root;
  NodeId m_first_new;
  std::vector<NodeId> m_puzzles;  // failures of knobs that the Critic's model has not been asked about
  int m_questions = 0;
  int64_t m_closed_writers = 0;
  int m_barren = 0;
  std::string m_last_barren;
};

}  // namespace arbor
