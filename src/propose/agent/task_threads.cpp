#include "propose/agent/task_threads.h"

#include "base/interrupt.h"

namespace arbor {

TaskThreads::~TaskThreads() {
  for (auto& [task, thread] : m_threads) thread.request_stop();
  m_threads.clear();
}

void TaskThreads::start(TaskId task, std::function<Report()> work) {
  m_threads[task] = std::jthread([this, task, work = std::move(work)](std::stop_token stop) {
    interrupt_this_thread_on(std::move(stop));
    Ended ended{task};
    try {
      ended.report = work();
    } catch (...) {
      ended.error = std::current_exception();
    }
    const std::lock_guard lock(m_mutex);
    m_ended.push_back(std::move(ended));
    m_changed.notify_all();
  });
}

std::vector<TaskId> TaskThreads::tasks() const {
  std::vector<TaskId> ids;
  ids.reserve(m_threads.size());
  for (const auto& entry : m_threads) ids.push_back(entry.first);
  return ids;
}

void TaskThreads::cancel(TaskId task) {
  m_threads.erase(task);
  const std::lock_guard lock(m_mutex);
  std::erase_if(m_ended, [&](const Ended& ended) { return ended.task == task; });
}

std::optional<std::pair<TaskId, Report>> TaskThreads::collect() {
  std::unique_lock lock(m_mutex);
  if (m_ended.empty()) return std::nullopt;
  Ended ended = std::move(m_ended.front());
  m_ended.pop_front();
  lock.unlock();
  m_threads.erase(ended.task);
  if (ended.error) std::rethrow_exception(ended.error);
  return std::pair(ended.task, std::move(ended.report));
}

void TaskThreads::serve_queue() {
  std::unique_lock lock(m_mutex);
  constexpr int k_most_served = 50;
  // A task's next call often follows at once, and should not wait for a whole evaluation.
  const auto has_more = [&](int served) {
    return m_changed.wait_for(lock, std::chrono::milliseconds(served > 0 ? 30 : 0),
                              [&] { return !m_queue.empty() || !m_ended.empty(); }) &&
           !m_queue.empty() && (served == 0 || m_ended.empty());
  };
  for (int served = 0; served < k_most_served && has_more(served); ++served) {
    const auto queued = m_queue.front();
    m_queue.erase(m_queue.begin());
    const auto turn = queued.lock();
    if (!turn) continue;  // its task was cancelled
    lock.unlock();
    ToolText result = turn->work();
    lock.lock();
    turn->result = std::move(result);
    m_changed.notify_all();
  }
}

void TaskThreads::wait(double seconds) {
  std::unique_lock lock(m_mutex);
  m_are_agents_paused = false;
  m_changed.notify_all();
  m_changed.wait_for(lock, std::chrono::duration<double>(seconds),
                     [&] { return !m_queue.empty() || !m_ended.empty(); });
  stop_if_interrupted();
}

void TaskThreads::wait_until(std::unique_lock<std::mutex>& lock, const std::function<bool()>& condition) {
  while (!m_changed.wait_for(lock, std::chrono::milliseconds(100), condition)) stop_if_interrupted();
}

void TaskThreads::pause_agents() {
  std::unique_lock lock(m_mutex);
  m_are_agents_paused = true;
  wait_until(lock, [&] { return m_running_aside == 0; });
}

ToolText TaskThreads::in_turn(std::function<ToolText()> work) {
  const auto turn = std::make_shared<Turn>(Turn{std::move(work)});
  std::unique_lock lock(m_mutex);
  m_queue.push_back(turn);
  m_changed.notify_all();
  wait_until(lock, [&] { return turn->result.has_value(); });
  return *turn->result;
}

Finished TaskThreads::run_aside(const Job& job) {
  Process process(job);
  for (bool goes_on = true; goes_on;) {
    std::unique_lock lock(m_mutex);
    wait_until(lock, [&] { return !m_are_agents_paused; });
    ++m_running_aside;
    lock.unlock();
    const std::shared_ptr<void> stands_still(nullptr, [&](void* /*nothing*/) {
      const std::lock_guard again(m_mutex);
      --m_running_aside;
      m_changed.notify_all();
    });
    goes_on = process.advance_until([&] { return m_are_agents_paused.load(); });
  }
  return process.finish();
}

}  // namespace arbor
