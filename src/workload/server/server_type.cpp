#include "workload/server/server_type.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/resources.h"
#include "workload/server/parse_serving.h"
#include "workload/server/server_workload.h"

namespace arbor {
namespace {

std::map<std::string, std::string> serving_terms(const Spec& spec) {
  const ServeSpec& serve = serve_of(spec);
  const LoadSpec& load = load_of(spec);
  std::string goodput;
  for (const auto& [name, bound] : load.goodput) goodput += fmt::format("{}={} ", name, bound);
  return {{"serve.command", serve.command},
          {"serve.model", serve.model},
          {"serve.accuracy", serve.accuracy + "\n" + serve.accuracy_metric},
          {"load.concurrency", std::to_string(load.concurrency)},
          {"load.requests", std::to_string(load.requests)},
          {"load.input_tokens", std::to_string(load.input_tokens)},
          {"load.output_tokens", std::to_string(load.output_tokens)},
          {"load.rate", fmt::format("{}", load.rate)},
          {"load.goodput", goodput},
          {"load.dataset", QuestionMaker(load).fingerprint()}};
}

// For replay_load.py. A server that has just started has nothing cached, so the same requests serve each time.
std::string load_plan(const Spec& spec, double gpus) {
  const QuestionMaker maker(load_of(spec));
  const auto requests = [&](const LoadSpec& load, Seed seed) {
    nlohmann::json list;
    for (const Question& question : maker.make(load, seed))
      list.push_back(
          {{"due", question.due}, {"body", nlohmann::json::parse(request_body(question, serve_of(spec).model))}});
    return list;
  };
  const nlohmann::json plan{{"health", serve_of(spec).health},
                            {"stop", serve_of(spec).stop},
                            {"gpus", gpus},
                            {"seconds", spec.target.timeout.start},
                            {"concurrency", load_of(spec).concurrency},
                            {"warm_up", requests(load_of(spec).one_round(), 1)},
                            {"requests", requests(load_of(spec), 2)}};
  return plan.dump(1, ' ', false, nlohmann::json::error_handler_t::replace);
}

ExportPlan plan_server_export(const Spec& spec, const Node& best) {
  const Metrics& of_best = best.verdict->metrics;
  const std::string own(k_export_folder);
  return {
      .script = "serve.sh",
      .purpose = "Starts the server on $ARBOR_PORT",
      .preamble =
          "export ARBOR_PORT=\"${ARBOR_PORT:-8000}\" ARBOR_ARGS= ARBOR_CHECKOUT=\"$PWD\"\n"
          "export ARBOR_CONTAINER_ARGS=" +
          shell_quote(container_arguments(spec, best.candidate.settings)) + "\n",
      .files = {{"bench.sh",
                 fmt::format(
                     "#!/bin/sh\n# Starts serve.sh, puts the campaign's load on it, and stops it. Run build.sh first.\n"
                     "cd \"$(dirname \"$0\")\" && exec python3 {0}/replay_load.py {0}/load.json ./serve.sh\n",
                     own)},
                {own + "/replay_load.py", std::string(resources().at("src/workload/server/replay_load.py"))},
                {own + "/load.json", load_plan(spec, of_best.contains("gpus") ? of_best.at("gpus") : 0)}},
      .note = "./serve.sh starts the server by itself, on $ARBOR_PORT or 8000"};
}

}  // namespace

WorkloadType server_workload_type() {
  const std::map<std::string, Strings> keys{
      {"serve", {"command", "engine", "stop", "health", "model", "accuracy", "accuracy_metric", "gpus"}},
      {"load",
       {"concurrency", "requests", "input_tokens", "output_tokens", "rate", "dataset", "goodput", "sweep",
        "sweep_losses"}}};
  return {"serve", make_workload<ServerWorkload>, {keys, read_serving}, serving_terms, plan_server_export};
}

}  // namespace arbor
