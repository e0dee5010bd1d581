#pragma once

#include "base/clock.h"
#include "exec/process.h"
#include "workload/server/load.h"

namespace arbor {

// One start of an OpenAI-compatible server. Nothing of it outlives this object.
class Server {
 public:
  // Starts `job`, which is to listen on `port`. `spec` must outlive it.
  Server(const Job& job, int port, const ServeSpec& spec);

  // Until `seconds` after its start. A death is seen at once. Each failure here has the telling parts of its log.
  [[nodiscard]] std::optional<Failure> await_ready(double seconds);
  [[nodiscard]] Attempt<Completions> ask(const Questions& questions, const Pace& pace);
  // From now on, it gets only the fields that OpenAI defines.
  void forgo_extensions() { m_endpoint.takes_extensions = false; }
  // An engine that guesses tokens from earlier answers would recite those to a prompt that it gets again.
  [[nodiscard]] std::optional<Failure> forget_requests();
  // Runs a command that reaches the server at $ARBOR_PORT. `meanwhile` is called again and again until that ends.
  Finished run_beside(Job job, const std::function<void()>& meanwhile = {});

  // Of such a command, or of the server if that is what has failed under it.
  [[nodiscard]] std::optional<Failure> failure_beside(const Finished& finished, const std::string& name);

  // Ends it. Throws a machine Error if `stop` has left it listening.
  void stop();

  [[nodiscard]] Process& process() { return *m_process; }
  [[nodiscard]] const Endpoint& endpoint() const { return m_endpoint; }

 private:
  [[nodiscard]] bool listens();
  [[nodiscard]] Failure with_log(Failure failure);

  const ServeSpec& m_spec;
  double m_begun = SteadyClock().now();
  bool m_is_ready = false;
  int m_port;
  bool m_shares_network;
  bool m_is_outside = false;  // such as in a container, with its port published on the host
  std::optional<Process> m_process;
  Endpoint m_endpoint;
  std::string m_model;
};

}  // namespace arbor
