#pragma once

#include <condition_variable>
#include <map>
#include <thread>

#include "cli/mcp_server.h"

namespace arbor {

// Evaluations that may outlast the MCP call that began them, as clients give up on a call after about a minute.
class Submissions {
 public:
  using Work = std::function<Json(const McpServer::Progress&)>;

  // Each returns the work's answer if that comes within `seconds`, and else a ticket. Cancelling start() stops the
  // work.
  Json start(Work work, double seconds, const McpServer::Progress& progress);
  Json await(int64_t ticket, double seconds, const McpServer::Progress& progress);

 private:
  struct Entry {
    Strings news;
    std::optional<Json> answer;
    std::exception_ptr error;
    std::jthread thread;
  };

  std::mutex m_mutex;
  std::condition_variable m_changed;
  std::map<int64_t, Entry> m_entries;  // last, as their threads use the rest
};

}  // namespace arbor
