#include "cli/dashboard_command.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <netinet/in.h>
#include <sys/resource.h>

#include <csignal>
#include <memory>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/secrets.h"
#include "campaign/summary.h"
#include "cli/dashboard_routes.h"
#include "cli/json_views.h"
#include "cli/page.h"

namespace arbor {
namespace {

constexpr const char* k_loopback = "127.0.0.1";
constexpr int k_usual_port = 7878;
constexpr int k_niceness = 10;
constexpr int k_largest_request = 65536;
constexpr int k_idle_seconds = 30;

struct Site {
  const Project& project;
  std::string token = new_nonce();
};

WebRequest request_of(evhttp_request* exchange) {
  const evhttp_cmd_type method = evhttp_request_get_command(exchange);
  WebRequest request{method == EVHTTP_REQ_GET ? "GET" : method == EVHTTP_REQ_HEAD ? "HEAD" : "another"};
  int hosts = 0;
  for (const evkeyval* header = evhttp_request_get_input_headers(exchange)->tqh_first; header != nullptr;
       header = header->next.tqe_next) {
    if (lower(header->key) == "host") request.host = ++hosts == 1 ? header->value : "";
  }
  const evhttp_uri* address = evhttp_request_get_evhttp_uri(exchange);
  if (const char* path = evhttp_uri_get_path(address)) {
    size_t size = 0;
    const std::unique_ptr<char, void (*)(void*)> decoded(evhttp_uridecode(path, 0, &size), std::free);
    request.path.assign(decoded.get(), size);
  }
  evkeyvalq query{};
  if (const char* text = evhttp_uri_get_query(address); text != nullptr && evhttp_parse_query_str(text, &query) == 0) {
    for (const evkeyval* pair = query.tqh_first; pair != nullptr; pair = pair->next.tqe_next)
      request.query.emplace(pair->key, pair->value);
    evhttp_clear_headers(&query);
  }
  return request;
}

void send_page(evhttp_request* exchange, void* context) {
  const auto& [project, token] = *static_cast<const Site*>(context);
  const WebRequest request = request_of(exchange);
  const WebReply reply = reply_to(request, project, token);
  const auto set = [&](const char* name, const std::string& value) {
    evhttp_add_header(evhttp_request_get_output_headers(exchange), name, value.c_str());
  };
  set("Content-Type", reply.type);
  set("Content-Length", std::to_string(reply.body.size()));
  set("Content-Security-Policy", reply.policy + "; frame-ancestors 'none'");
  set("X-Content-Type-Options", "nosniff");
  set("Cross-Origin-Resource-Policy", "same-origin");
  set("Referrer-Policy", "no-referrer");
  set("Cache-Control", "no-store");
  set("Connection", "close");
  if (reply.status == 405) set("Allow", "GET, HEAD");
  if (request.method != "HEAD")
    evbuffer_add(evhttp_request_get_output_buffer(exchange), reply.body.data(), reply.body.size());
  evhttp_send_reply(exchange, reply.status, nullptr, nullptr);
}

int take_port(evhttp* server, std::optional<int> named) {
  const auto bind_to = [&](int port) {
    return evhttp_bind_socket_with_handle(server, k_loopback, static_cast<uint16_t>(port));
  };
  const int wanted = named.value_or(k_usual_port);
  evhttp_bound_socket* bound = bind_to(wanted);
  if (bound == nullptr && wanted != 0 && named) {
    throw Error(Fault::usage, "port {} {}. Choose another with --port, or leave that out to get a free one", wanted,
                errno == EACCES ? "is reserved for root" : "is in use");
  }
  if (bound == nullptr) bound = bind_to(0);
  sockaddr_in address{};
  socklen_t size = sizeof address;
  if (bound == nullptr ||
      getsockname(evhttp_bound_socket_get_fd(bound), reinterpret_cast<sockaddr*>(&address), &size) != 0)
    throw Error(Fault::machine, "cannot listen on {}. `arbor report` needs no port", k_loopback);
  return ntohs(address.sin_port);
}

// The page says the same, and follows the campaign once it can be read.
void warn_if_unreadable(const Project& project) {
  try {
    summarise(project);
  } catch (const Error& error) {
    std::fputs(fmt::format("warning: {}\n", redacted(printable(error.what()))).c_str(), stderr);
  }
}

}  // namespace

Answer dashboard_command(const Project& project, const Arguments& arguments) {
  // A campaign's timed runs go first. This fails, harmlessly, where the user has asked for less still.
  setpriority(PRIO_PROCESS, 0, k_niceness);
  std::signal(SIGPIPE, SIG_IGN);  // a browser may leave in the middle of a reply
  const std::unique_ptr<event_base, void (*)(event_base*)> loop(event_base_new(), event_base_free);
  const std::unique_ptr<evhttp, void (*)(evhttp*)> server(evhttp_new(loop.get()), evhttp_free);
  Site site{project};
  evhttp_set_gencb(server.get(), send_page, &site);
  evhttp_set_allowed_methods(server.get(), UINT16_MAX);  // the routes say which
  evhttp_set_max_headers_size(server.get(), k_largest_request);
  evhttp_set_max_body_size(server.get(), k_largest_request);
  evhttp_set_timeout(server.get(), k_idle_seconds);
  const std::string url =
      fmt::format("http://{}:{}/{}/", k_loopback, take_port(server.get(), arguments.port), site.token);
  warn_if_unreadable(project);
  const std::string line =
      arguments.json ? message_json("url", url) : fmt::format("The dashboard is at {} (Ctrl-C ends it)\n", url);
  std::fputs(line.c_str(), stdout);
  std::fflush(stdout);

  for (const timeval turn{0, 100'000}; !is_interrupted();) {
    if (event_base_loopexit(loop.get(), &turn) != 0 || event_base_dispatch(loop.get()) < 0)
      throw Error(Fault::machine, "the dashboard can accept no more connections. Start it again");
  }
  return {.status = k_interrupted};
}

}  // namespace arbor
