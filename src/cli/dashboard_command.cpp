#include "cli/dashboard_command.h"

#include <httplib.h>
#include <sys/resource.h>

#include <future>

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
constexpr size_t k_threads = 8;  // a browser opens six connections, and leaves some of them idle
constexpr int k_niceness = 10;

void send_page(WebReply reply, httplib::Response& response) {
  response.status = reply.status;
  response.set_header("Content-Security-Policy", reply.policy + "; frame-ancestors 'none'");
  response.set_header("X-Content-Type-Options", "nosniff");
  response.set_header("Cross-Origin-Resource-Policy", "same-origin");
  response.set_header("Referrer-Policy", "no-referrer");
  response.set_header("Cache-Control", "no-store");
  if (reply.status == 405) response.set_header("Allow", "GET, HEAD");
  // The library would compress a plain body, which takes seconds of CPU for a large tree and saves nothing on loopback.
  const auto body = std::make_shared<std::string>(std::move(reply.body));
  response.set_content_provider(body->size(), reply.type, [body](size_t from, size_t length, httplib::DataSink& sink) {
    return from < body->size() && sink.write(body->data() + from, std::min(length, body->size() - from));
  });
}

void configure(httplib::Server& server, const Project& project, const std::string& token) {
  server.new_task_queue = [] { return new httplib::ThreadPool(k_threads); };
  // The library's own choice, SO_REUSEPORT, would let two dashboards share a port and answer in turns.
  server.set_socket_options([](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  // It waits on an idle connection by polling, and does not stop until that is over.
  server.set_keep_alive_max_count(1);
  server.set_keep_alive_timeout(1);
  server.set_pre_routing_handler([&project, token](const httplib::Request& request, httplib::Response& response) {
    const std::string host = request.get_header_value_count("Host") == 1 ? request.get_header_value("Host") : "";
    send_page(
        reply_to({request.method, host, request.path, {request.params.begin(), request.params.end()}}, project, token),
        response);
    return httplib::Server::HandlerResponse::Handled;
  });
}

int take_port(httplib::Server& server, std::optional<int> named) {
  const int wanted = named.value_or(k_usual_port);
  if (wanted != 0 && server.bind_to_port(k_loopback, wanted)) return wanted;
  if (wanted != 0 && named) {
    throw Error(Fault::usage, "port {} {}. Choose another with --port, or leave that out to get a free one", wanted,
                errno == EACCES ? "is reserved for root" : "is in use");
  }
  const int port = server.bind_to_any_port(k_loopback);
  if (port < 0) throw Error(Fault::machine, "cannot listen on {}. `arbor report` needs no port", k_loopback);
  return port;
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
  httplib::Server server;
  const std::string token = new_nonce();
  configure(server, project, token);
  const std::string url = fmt::format("http://{}:{}/{}/", k_loopback, take_port(server, arguments.port), token);
  warn_if_unreadable(project);
  const std::string line =
      arguments.json ? message_json("url", url) : fmt::format("The dashboard is at {} (Ctrl-C ends it)\n", url);
  std::fputs(line.c_str(), stdout);
  std::fflush(stdout);

  const auto serving = std::async(std::launch::async, [&] { server.listen_after_bind(); });
  for (bool is_stopping = false; serving.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready;) {
    if (is_stopping || !is_interrupted() || !server.is_running()) continue;
    server.stop();
    is_stopping = true;
  }
  if (!is_interrupted()) throw Error(Fault::machine, "the dashboard can accept no more connections. Start it again");
  return {.status = k_interrupted};
}

}  // namespace arbor
