#include "cli/dashboard_routes.h"

#include <re2/re2.h>

#include "base/error.h"
#include "base/secrets.h"
#include "cli/page.h"
#include "cli/page_data.h"

namespace arbor {
namespace {

WebReply json_reply(const Json& value, int status = 200) {
  return {status, redacted(json_text(value))};
}

WebReply refusal(int status, const std::string& code, const std::string& message) {
  return json_reply({{"error", printable(message)}, {"code", code}}, status);
}

// Another site can point a name of its own at loopback, and then only the name tells. Any port passes, for tunnels.
bool is_local(const std::string& host) {
  static const RE2 local(R"((?i)(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?)");
  return RE2::FullMatch(host, local);
}

// Takes as long whichever byte differs, so that its time gives nothing away.
bool starts_with_secret(std::string_view path, std::string_view secret) {
  if (path.size() < secret.size()) return false;
  int difference = 0;
  for (size_t i = 0; i < secret.size(); ++i) difference |= path[i] ^ secret[i];
  return difference == 0;
}

WebReply state(const WebRequest& request, const Project& project) {
  const auto is_read = [&](const char* name, auto* value) {
    static const RE2 count(R"((\d+))");
    return !request.query.contains(name) || RE2::FullMatch(request.query.at(name), count, value);
  };
  Seen seen{.campaign = request.query.contains("campaign") ? request.query.at("campaign") : ""};
  if (!is_read("from", &seen.nodes) || !is_read("requests", &seen.requests))
    return refusal(400, "bad_request", "`from` and `requests` are counts. Give whole numbers, or leave them out");
  PageData data(project);
  return json_reply(data.state(seen, data.unseen_nodes(seen)));
}

WebReply node(NodeId id, const Project& project) {
  PageData data(project);
  const auto found = data.store().node(id);
  return found ? json_reply(data.details(*found))
               : refusal(404, "not_found", fmt::format("there is no node {}. `arbor tree` lists them", id));
}

WebReply task(TaskId id, const Project& project) {
  const Json found = PageData(project).transcript(id);
  return found.is_null() ? refusal(404, "not_found", fmt::format("there is no task {}. `arbor tasks` lists them", id))
                         : json_reply(found);
}

WebReply route(const WebRequest& request, const Project& project) {
  static const RE2 node_path(R"(/api/nodes/(\d+))");
  static const RE2 task_path(R"(/api/tasks/(\d+))");
  if (request.path == "/") {
    const HtmlPage page = live_page();
    return {200, page.html, "text/html; charset=utf-8", page.policy};
  }
  if (request.path == "/api/state") return state(request, project);
  if (NodeId id = 0; RE2::FullMatch(request.path, node_path, &id)) return node(id, project);
  if (TaskId id = 0; RE2::FullMatch(request.path, task_path, &id)) return task(id, project);
  return refusal(404, "not_found",
                 "there is no such page. Use the URL that `arbor dashboard` printed, with its last /");
}

}  // namespace

WebReply reply_to(WebRequest request, const Project& project, const std::string& token) {
  if (!is_local(request.host))
    return refusal(403, "wrong_host",
                   "the dashboard answers only to localhost and 127.0.0.1. Use the URL that it printed");
  if (!starts_with_secret(request.path, "/" + token))
    return refusal(403, "wrong_token",
                   "the address lacks this dashboard's token. Open the URL that `arbor dashboard` printed");
  request.path.erase(0, token.size() + 1);
  if (request.method != "GET" && request.method != "HEAD")
    return refusal(405, "read_only", "the dashboard only reads. To steer the campaign, see `arbor --help`");
  try {
    return route(request, project);
  } catch (const Error& error) {
    std::error_code unreadable;
    const bool is_missing = !fs::exists(project.database(), unreadable);
    return is_missing ? refusal(404, "no_campaign", error.what()) : refusal(500, "unreadable", error.what());
  } catch (const std::exception& error) {
    return refusal(500, "unreadable",
                   fmt::format("cannot read the campaign: {}. If it is damaged, `arbor run --fresh` sets it aside and "
                               "starts again",
                               error.what()));
  }
}

}  // namespace arbor
