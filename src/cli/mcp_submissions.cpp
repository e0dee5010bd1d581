#include "cli/mcp_submissions.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/interrupt.h"

namespace arbor {

Json Submissions::start(Work work, double seconds, const McpServer::Progress& progress) {
  std::unique_lock lock(m_mutex);
  const int64_t ticket = std::ssize(m_entries) + 1;
  Entry& entry = m_entries[ticket];
  entry.thread = std::jthread([this, &entry, work = std::move(work)](const std::stop_token& stop) {
    interrupt_this_thread_on(stop);
    const auto update = [&](const auto& change) {
      const std::lock_guard own(m_mutex);
      change();
      m_changed.notify_all();
    };
    try {
      const Json answer = work([&](const std::string& news) { update([&] { entry.news.push_back(news); }); });
      update([&] { entry.answer = answer; });
    } catch (const std::exception&) {
      update([&] { entry.error = std::current_exception(); });
    }
  });
  lock.unlock();
  try {
    return await(ticket, seconds, progress);
  } catch (const std::exception&) {
    entry.thread.request_stop();
    entry.thread.join();
    throw;
  }
}

Json Submissions::await(int64_t ticket, double seconds, const McpServer::Progress& progress) {
  const SteadyClock clock;
  const double until = clock.now() + seconds;
  std::unique_lock lock(m_mutex);
  if (!m_entries.contains(ticket))
    throw Error(Fault::usage, "there is no ticket {}. Give one that submit_candidate has returned to you", ticket);
  for (Entry& entry = m_entries.at(ticket); true; m_changed.wait_for(lock, std::chrono::milliseconds(50))) {
    for (const std::string& news : std::exchange(entry.news, {})) progress(news);
    if (entry.error) std::rethrow_exception(entry.error);
    if (entry.answer) return *entry.answer;
    stop_if_interrupted();
    if (clock.now() >= until)
      return {
          {"outcome", "pending"}, {"ticket", ticket}, {"reason", "It is still being evaluated. Call await_verdict."}};
  }
}

}  // namespace arbor
