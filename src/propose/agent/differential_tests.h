#pragma once

#include "executor/executor.h"
#include "propose/agent/brief_context.h"
#include "propose/agent/reading_tools.h"
#include "propose/agent/report.h"
#include "propose/agent/task_threads.h"
#include "propose/agent/test_subject.h"
#include "source/sources.h"

namespace arbor {

// Whether a change must give the same results as the version before it, and a model's script can be run to see that.
bool has_differential_tests(const Spec& spec);

// A model that does not see a patch writes a script that prints what the changed functions do. The script must notice
// faults that are planted in them. It and all earlier ones must then print the same with the patch as without it.
class DifferentialTests {
 public:
  // The references must outlive it.
  DifferentialTests(CampaignState& state, Executor& executor, const Sources& sources, TaskThreads& threads)
      : m_state(state), m_executor(executor), m_sources(sources), m_threads(threads) {}

  // The work for the task's thread. Its report has a new test in `script`, and the first difference as its veto.
  // With no `change`, it only writes a test, for the functions that the task's mandate names.
  std::function<Report()> prepare(const ModelTask& model_task, const Library& library, const BriefContext& context,
                                  const Change& change, bool may_write);
  // What the tests so far find between `base` and `change` on top of it; empty if nothing. For a task's thread.
  std::string first_difference(const Candidate& base, const Change& change);
  // The test that `difference` comes from, for a specialist to read; empty if it is none.
  [[nodiscard]] std::string script_behind(const std::string& difference) const;

 private:
  // Each of these takes its turn on the campaign's thread.
  Attempt<Finished> run_script(const std::string& script, const Candidate& version, Seed seed, double seconds);
  // The functions whose faults leave the script's output as `sound` has it.
  Strings unnoticed_by(const std::string& script, const TestSubject& subject, Seed seed, const Finished& sound);
  void drop_covered(const std::vector<Task>& tests, TestSubject& subject);
  ToolText examine_script(const std::string& script, const TestSubject& subject, bool insists, std::string& noticed);
  std::string difference_in(const Task& test, const TestSubject& subject, Seed seed);
  std::string first_difference(const std::vector<Task>& tests, const TestSubject& subject);

  [[nodiscard]] std::vector<Task> latest_tests() const;
  Report write_script(const ModelTask& model_task, const Library& library, const TestSubject& subject,
                      const std::string& project);

  CampaignState& m_state;
  Executor& m_executor;
  const Sources& m_sources;
  TaskThreads& m_threads;
  std::mutex m_mutex;
  std::set<std::string> m_passed;          // a test with its two trees
  std::map<TaskId, Seed> m_telling_seeds;  // on which each test has last found a difference
  std::atomic<double> m_failed_at = 0;
  std::atomic<int> m_failures = 0;  // to get a script, in a row
};

}  // namespace arbor
