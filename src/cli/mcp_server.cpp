#include "cli/mcp_server.h"

#include <algorithm>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/secrets.h"
#include "base/text.h"

namespace arbor {
namespace {

constexpr const char* k_stateless = "2026-07-28";
constexpr const char* k_version_key = "io.modelcontextprotocol/protocolVersion";
constexpr size_t k_most_calls = 64;
enum Code {
  k_unparsable = -32700,
  k_invalid = -32600,
  k_unknown_method = -32601,
  k_bad_params = -32602,
  k_internal = -32603,
  k_bad_version = -32022
};

const Strings& handshake_versions() {
  static const Strings versions{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};
  return versions;
}

Json server_info() {
  return {{"name", "arbor"}, {"version", ARBOR_VERSION}};
}

Json text_content(const std::string& text) {
  return Json::array({{{"type", "text"}, {"text", text}}});
}

}  // namespace

McpServer::McpServer(Json tools, std::string instructions, Call call, std::function<void(const std::string&)> send)
    : m_tools(std::move(tools)),
      m_instructions(std::move(instructions)),
      m_call(std::move(call)),
      m_send(std::move(send)) {}

McpServer::~McpServer() {
  for (auto& [id, call] : m_calls) call.second.request_stop();
}

bool McpServer::is_busy() {
  std::erase_if(m_calls, [](const auto& call) { return call.second.first->load(); });
  return !m_calls.empty();
}

void McpServer::send(const Json& message) {
  const std::lock_guard lock(m_mutex);
  m_send(for_outsiders(json_text(message)) + "\n");
}

void McpServer::answer(const Json& id, Json result, bool is_stateless) {
  if (is_stateless)
    result.update({{"resultType", "complete"}, {"_meta", {{"io.modelcontextprotocol/serverInfo", server_info()}}}});
  send({{"jsonrpc", "2.0"}, {"id", id}, {"result", result}});
}

void McpServer::refuse(const Json& id, int code, const std::string& message, const Json& data) {
  Json error{{"code", code}, {"message", message}};
  if (!data.is_null()) error["data"] = data;
  send({{"jsonrpc", "2.0"}, {"id", id}, {"error", error}});
}

void McpServer::receive(std::string_view line) {
  if (trim(line).empty()) return;
  const Json message = parse_json(line);
  if (message.is_null())
    return refuse(
        nullptr, k_unparsable,
        "This line is not JSON, or is over 32 MB, 64 levels deep or 10000 keys to an object. Send a smaller one.");
  const Json& id = field(message, "id");
  const bool has_id = id.is_string() || id.is_number_integer();
  if (!message.contains("method") && (message.contains("result") || message.contains("error"))) return;
  if (!field(message, "method").is_string() || (message.contains("id") && !has_id))
    return refuse(has_id ? id : Json(), k_invalid,
                  "Send one request to a line, with a method, and a string or an integer as its id.");
  const Json& params = field(message, "params");
  if (has_id) return dispatch(id, message["method"], params);
  const auto call = m_calls.find(json_text(field(params, "requestId")));
  if (message["method"] == "notifications/cancelled" && call != m_calls.end()) call->second.second.request_stop();
}

void McpServer::dispatch(const Json& id, const std::string& method, const Json& params) {
  const Json capabilities{{"tools", Json::object()}};
  if (method == "initialize") {
    const std::string asked = text_field(params, "protocolVersion");
    return answer(id,
                  {{"protocolVersion", is_among(asked, handshake_versions()) ? asked : handshake_versions()[0]},
                   {"capabilities", capabilities},
                   {"serverInfo", server_info()},
                   {"instructions", m_instructions}},
                  false);
  }
  const Json& meta = field(params, "_meta");
  const std::string version = text_field(meta, k_version_key);
  const bool is_stateless =
      method == "server/discover" || (!version.empty() && !is_among(version, handshake_versions()));
  Strings supported = handshake_versions();
  supported.insert(supported.begin(), k_stateless);
  if (!version.empty() && !is_among(version, supported))
    return refuse(id, k_bad_version, "Unsupported protocol version",
                  {{"supported", supported}, {"requested", version}});
  if (is_stateless && (version.empty() || !field(meta, "io.modelcontextprotocol/clientCapabilities").is_object()))
    return refuse(id, k_bad_params, "params._meta must hold the protocol version and the client's capabilities.");
  Json listing = is_stateless ? Json{{"ttlMs", 3'600'000}, {"cacheScope", "public"}} : Json::object();
  if (method == "tools/call") return start_call(id, params, is_stateless);
  if (method == "tools/list") {
    listing["tools"] = m_tools;
  } else if (method == "server/discover") {
    listing.update(
        {{"supportedVersions", supported}, {"capabilities", capabilities}, {"instructions", m_instructions}});
  } else if (method != "ping" || is_stateless) {
    return refuse(id, k_unknown_method, "Unknown method: " + excerpt(method));
  }
  answer(id, listing, is_stateless);
}

void McpServer::start_call(const Json& id, const Json& params, bool is_stateless) {
  const std::string tool = text_field(params, "name");
  if (std::ranges::none_of(m_tools, [&](const Json& known) { return known["name"] == tool; }))
    return refuse(id, k_bad_params, "Unknown tool: " + excerpt(tool));
  const Json& arguments = field(params, "arguments");
  if (!arguments.is_null() && !arguments.is_object()) return refuse(id, k_bad_params, "arguments must be an object.");
  if (is_busy() && (m_calls.size() >= k_most_calls || m_calls.contains(json_text(id))))
    return refuse(id, k_internal, "Too many calls are under way, or one with this id.");
  const auto is_over = std::make_shared<std::atomic<bool>>(false);
  const Json token = field(field(params, "_meta"), "progressToken");
  m_calls[json_text(id)] = {
      is_over, std::jthread([this, id, tool, arguments = Json(arguments), token, is_stateless,
                             is_over](const std::stop_token& stop) {
        interrupt_this_thread_on(stop);
        int64_t steps = 0;
        const Progress progress = [&](const std::string& message) {
          if (!token.is_null() && !stop.stop_requested())
            send({{"jsonrpc", "2.0"},
                  {"method", "notifications/progress"},
                  {"params", {{"progressToken", token}, {"progress", ++steps}, {"message", message}}}});
        };
        Json result;
        try {
          const Json value = m_call(tool, arguments, progress);
          result = {{"content", text_content(json_text(value))}, {"structuredContent", value}, {"isError", false}};
        } catch (const std::exception& error) {
          result = {{"content", text_content(printable(error.what()))}, {"isError", true}};
        }
        if (!stop.stop_requested()) answer(id, result, is_stateless);
        *is_over = true;
      })};
}

}  // namespace arbor
