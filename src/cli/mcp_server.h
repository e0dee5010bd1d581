#pragma once

#include <functional>
#include <mutex>
#include <thread>

#include "llm/json.h"

namespace arbor {

// The Model Context Protocol's messages, in both styles: with a handshake, and with the version on each request.
class McpServer {
 public:
  using Progress = std::function<void(const std::string& message)>;
  // Returns a JSON object. An Error that it throws is the tool's failure.
  using Call = std::function<Json(const std::string& tool, const Json& arguments, const Progress& progress)>;

  // `send` gets each outgoing line, never two at once. Each call runs on a thread of its own, so it can be cancelled.
  McpServer(Json tools, std::string instructions, Call call, std::function<void(const std::string&)> send);
  ~McpServer();

  void receive(std::string_view line);
  // Whether some call has not been answered yet.
  [[nodiscard]] bool is_busy();

 private:
  void answer(const Json& id, Json result, bool is_stateless);
  void refuse(const Json& id, int code, const std::string& message, const Json& data = {});
  void send(const Json& message);
  void dispatch(const Json& id, const std::string& method, const Json& params);
  void start_call(const Json& id, const Json& params, bool is_stateless);

  Json m_tools;
  std::string m_instructions;
  Call m_call;
  std::function<void(const std::string&)> m_send;
  std::mutex m_mutex;
  std::map<std::string, std::pair<std::shared_ptr<std::atomic<bool>>, std::jthread>>
      m_calls;  // by id: whether it is over
};

}  // namespace arbor
