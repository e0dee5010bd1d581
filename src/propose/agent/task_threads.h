#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "exec/process.h"
#include "propose/agent/draft.h"
#include "propose/agent/report.h"

namespace arbor {

// Runs tasks on threads of their own, and keeps them off the timed cores. Only the campaign's thread builds and
// measures: tasks queue for it. An outside agent, which may run anything, stands still unless that thread is waiting.
class TaskThreads {
 public:
  TaskThreads() = default;
  TaskThreads(const TaskThreads&) = delete;
  TaskThreads& operator=(const TaskThreads&) = delete;
  ~TaskThreads();

  // For the campaign's thread.
  void start(TaskId task, std::function<Report()> work);
  void cancel(TaskId task);
  [[nodiscard]] bool has(TaskId task) const { return m_threads.contains(task); }
  [[nodiscard]] std::vector<TaskId> tasks() const;
  // One that has ended, if any. Throws what it threw.
  std::optional<std::pair<TaskId, Report>> collect();
  // Does what is queued now.
  void serve_queue();
  // Lets outside agents run, until a task needs something or `seconds` have passed.
  void wait(double seconds);
  // Returns once all outside agents stand still. Call before anything is timed.
  void pause_agents();

  // For the tasks' threads. Each blocks until it is done.
  ToolText in_turn(std::function<ToolText()> work);
  Finished run_aside(const Job& job);

 private:
  struct Turn {
    std::function<ToolText()> work;
    std::optional<ToolText> result;
  };
  struct Ended {
    TaskId task = 0;
    Report report;
    std::exception_ptr error;
  };

  void wait_until(std::unique_lock<std::mutex>& lock, const std::function<bool()>& condition);

  std::mutex m_mutex;
  std::condition_variable m_changed;
  std::deque<std::weak_ptr<Turn>> m_queue;
  std::deque<Ended> m_ended;
  std::atomic<bool> m_are_agents_paused = true;
  int m_running_aside = 0;
  std::map<TaskId, std::jthread> m_threads;
};

}  // namespace arbor
