#include "workload/server/server.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/units.h"
#include "workload/run.h"

namespace arbor {
namespace {

constexpr double k_seconds_to_close = 15;

// A server's root cause often lies far above the end, under the tracebacks of its other workers.
std::string telling_parts(const Finished& state) {
  constexpr size_t k_last = 20;
  constexpr size_t k_most_earlier = 12;
  static const RE2 alarming(
      R"((?i:\w*(error|exception)\b[^:]{0,12}:|\bfatal\b|assert|out of memory|failed to)|^[\d.]+ E )");
  const std::string log = printable(strip_colours(state.out + "\n" + state.err));
  const auto lines = split(log, "\n");
  Strings parts;
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string line = excerpt(lines[i], 500);
    const bool is_wanted = parts.size() < k_most_earlier && !is_among(line, parts) && RE2::PartialMatch(line, alarming);
    if (is_wanted || i + k_last >= lines.size()) parts.push_back(line);
  }
  return join(parts, "\n");
}

}  // namespace

Server::Server(const Job& job, int port, const ServeSpec& spec)
    : m_spec(spec),
      m_port(port),
      m_shares_network(!job.walls.has_own_loopback()),
      m_process(job),
      m_endpoint{fmt::format("http://127.0.0.1:{}", port),
                 [this] { return m_is_outside || m_shares_network ? host_socket() : m_process->open_socket(); },
                 [this] { return m_process->is_running(); }},
      m_model(spec.model) {
  m_process->resume();
}

bool Server::listens() {
  m_is_outside = false;
  if (connect_to_loopback(m_endpoint.open_socket(), m_port)) return true;
  m_is_outside = !m_spec.stop.empty() && connect_to_loopback(host_socket(), m_port);
  return m_is_outside;
}

std::optional<Failure> Server::await_ready(double seconds) {
  const SteadyClock clock;
  if (m_is_ready) return std::nullopt;
  std::string last = "nothing listened on $ARBOR_PORT";
  // It gets one look even if the wait for another server has used up its time.
  for (double waited = 0; waited < seconds && m_process->is_running(); waited = clock.now() - m_begun) {
    if (listens()) {
      const long status = fetch(m_endpoint, m_spec.health, std::min(seconds - waited, 30.0)).status;
      if (status / 100 == 2) {
        if (m_model.empty()) m_model = served_model(m_endpoint);
        m_is_ready = true;
        return std::nullopt;
      }
      last =
          status == 0 ? m_spec.health + " did not answer" : fmt::format("{} answered HTTP {}", m_spec.health, status);
      // A route that is not there will not appear, unless an application is still being mounted.
      if ((status == 404 || status == 401) && waited > 10) {
        return with_log(
            {Reason::bench_failed, fmt::format("server was not ready: {}. Set health under [serve]", last)});
      }
    }
    pause_for(std::clamp(waited / 50, 0.005, 0.1));
  }
  Failure failure =
      with_log({Reason::timed_out, fmt::format("server was not ready after {}: {}", format_duration(seconds), last)});
  if (!m_process->is_running()) failure.detail = "before it was ready, the " + failure.detail;
  return failure;
}

Failure Server::with_log(Failure failure) {
  // A connection breaks a moment before its process has gone.
  for (int wait = 0; failure.reason == Reason::bench_failed && wait < 30 && m_process->is_running(); ++wait)
    pause_for(0.01);
  const bool has_ended = !m_process->is_running();
  Finished state = m_process->state();
  state.out = telling_parts(state);
  state.err.clear();
  if (has_ended) {
    failure = failure_of(state, "server", Reason::bench_failed)
                  .value_or(Failure{Reason::bench_failed, "server exited with status 0"});
  }
  failure.log = state.out;
  if (failure.reason == Reason::bench_failed && speaks_of_no_memory(failure.detail + "\n" + failure.log))
    failure.reason = Reason::out_of_memory;
  if (const CrashSignature* known = m_spec.facts.recognise(failure.log)) {
    failure.detail = fmt::format(
        "{}, as {}", failure.detail.substr(0, has_ended ? failure.detail.find(':') : std::string::npos), known->cause);
    failure.remedy = known->remedy;
  }
  return failure;
}

Attempt<Completions> Server::ask(const Questions& questions, const Pace& pace) {
  return arbor::ask(m_endpoint, m_model, questions, pace).map_error([&](const Failure& failure) {
    return with_log(failure);
  });
}

std::optional<Failure> Server::forget_requests() {
  const std::string& route = m_spec.facts.reset;
  long status = route.empty() ? 200 : 0;
  // It refuses while it is still clearing up after the last request.
  for (int tries = 0; status / 100 != 2 && tries < 20; ++tries) {
    if (tries > 0) pause_for(0.25);
    status = fetch(m_endpoint, route, 30, "{}").status;
    if (status == 0 || status == 404) break;
  }
  if (status / 100 == 2) return std::nullopt;
  return with_log({Reason::bench_failed, fmt::format("{} answered HTTP {}", route, status)});
}

Finished Server::run_beside(Job job, const std::function<void()>& meanwhile) {
  job.environment["ARBOR_PORT"] = std::to_string(m_port);
  job.walls.open_port = m_port;
  Process command(job);
  std::optional<Relay> relay;
  if (job.walls.has_own_loopback()) relay.emplace(command.open_socket(), m_port, m_endpoint.open_socket);
  command.resume();
  while (command.is_running()) {
    m_process->is_running();
    meanwhile ? meanwhile() : pause_for(0.005);
  }
  return command.finish();
}

std::optional<Failure> Server::failure_beside(const Finished& finished, const std::string& name) {
  auto failure = failure_of(finished, name, Reason::check_failed);
  if (!failure && m_process->is_running()) return std::nullopt;
  const Failure own = with_log({Reason::bench_failed});
  return m_process->is_running() ? failure : own;
}

void Server::stop() {
  const bool is_on_host = m_is_outside || m_shares_network;
  m_process.reset();
  const SteadyClock clock;
  const double until = clock.now() + k_seconds_to_close;
  while (!m_spec.stop.empty() && is_on_host && connect_to_loopback(host_socket(), m_port)) {
    if (clock.now() > until) {
      throw Error(Fault::machine,
                  "the server still listens on port {} after stop under [serve] has run. End it, and correct stop",
                  m_port);
    }
    pause_for(0.02);
  }
}

}  // namespace arbor
