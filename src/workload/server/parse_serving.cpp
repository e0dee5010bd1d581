#include "workload/server/parse_serving.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/files.h"
#include "base/units.h"

namespace arbor {
namespace {

constexpr int64_t k_most_tokens = 10'000'000;     // in one request
constexpr int64_t k_most_in_a_run = 200'000'000;  // as a run's prompts and answers are held in memory
constexpr size_t k_most_levels = 16;

std::vector<int64_t> parse_sweep(const Table& table) {
  const toml::array* list = table.find("sweep")->as_array();
  const std::string remedy =
      fmt::format("must list up to {} concurrencies from 1 to {}, as in [1, 4, 16]", k_most_levels, k_most_streams);
  if (list == nullptr || list->size() > k_most_levels) table.fail("sweep", remedy);
  std::set<int64_t> levels;
  for (const toml::node& item : *list) {
    const Quantity level = parse_quantity(scalar_text(item).value_or("")).value_or(Quantity{});
    if (!level.unit.empty() || level.value < 1 || level.value > k_most_streams ||
        level.value != std::floor(level.value))
      table.fail("sweep", remedy);
    levels.insert(static_cast<int64_t>(level.value));
  }
  return {levels.begin(), levels.end()};
}

std::map<std::string, double> parse_goodput(const Table& table) {
  table.allow_only({"ttft", "tpot", "e2el"});
  std::map<std::string, double> bounds;
  for (const std::string& key : table.keys()) {
    const Quantity bound = parse_quantity(*table.scalar(key)).value_or(Quantity{});
    bounds[key] = bound.unit.empty() ? bound.value : convert(bound, "ms").value_or(0);
    if (bounds[key] <= 0) table.fail(key, R"(must be a time above zero: milliseconds, or text such as "2s")");
  }
  return bounds;
}

std::string parse_engine(const Table& table, const SpecContext& context) {
  const std::string typed = lower(table.text("engine"));
  std::string engine = RE2::FullMatch(typed, R"(llama[-_. ]?(cpp|server))") ? "llama.cpp" : typed;
  if (engine.empty() || context.engines.empty() || context.engines.contains(engine)) return engine;
  Strings names;
  for (const auto& [name, facts] : context.engines) names.push_back(name);
  table.fail("engine",
             fmt::format(R"(cannot be "{}". Did you mean "{}"? The engines are {}; for another, leave it out)",
                         excerpt(typed), nearest(engine, names), join(names, ", ")));
}

ServeSpec parse_serve(const Table& table, const SpecContext& context) {
  ServeSpec serve{.command = table.text("command"),
                  .engine = parse_engine(table, context),
                  .stop = table.text("stop"),
                  .model = table.text("model"),
                  .accuracy = table.text("accuracy")};
  if (serve.command.empty())
    table.fail("command",
               R"(is missing. Under [serve], add how to start the server: command = "my-server --port $ARBOR_PORT")");
  if (const std::string health = table.text("health"); !health.empty())
    serve.health = health.starts_with('/') ? health : "/" + health;
  if (!RE2::FullMatch(serve.health, "[!-~]+") || contains(serve.health, "://"))
    table.fail("health", R"(must be a path on the server, such as "/health")");
  if (table.find("accuracy_metric") != nullptr) serve.accuracy_metric = metric_name(table.text("accuracy_metric"));
  if (table.find("accuracy_metric") != nullptr && (serve.accuracy.empty() || serve.accuracy_metric.empty()))
    table.fail("accuracy_metric", "must name a number that the command in accuracy reports. Set both, or neither");
  serve.gpus = table.count_within("gpus", 1, 1024);
  if (context.engines.contains(serve.engine)) serve.facts = context.engines.at(serve.engine);
  return serve;
}

void check_serving_metric(const std::string& metric, const Table& table, const std::string& key) {
  const Strings plain{"output_throughput",
                      "output_throughput_per_gpu",
                      "request_throughput",
                      "request_throughput_per_gpu",
                      "total_token_throughput",
                      "total_token_throughput_per_gpu",
                      "request_goodput",
                      "interactivity",
                      "accuracy",
                      "time",
                      "duration",
                      "peak_memory",
                      "gpus",
                      "completed",
                      "failed",
                      "total_input_tokens",
                      "total_output_tokens"};
  if (is_among(metric, plain) ||
      RE2::FullMatch(metric, R"((mean|median|std|p(100|\d\d?(\.\d+)?))_(ttft|tpot|itl|e2el)_ms)"))
    return;
  Strings known = plain;
  for (const char* latency : {"ttft", "tpot", "itl", "e2el"}) {
    for (const char* statistic : {"mean", "median", "p99"})
      known.push_back(fmt::format("{}_{}_ms", statistic, latency));
  }
  table.fail(key, fmt::format(R"(names "{}", which a load on a server does not give. Did you mean "{}"?)",
                              excerpt(metric), nearest(metric, known)));
}

std::string serving_text(const ServeSpec& serve, const LoadSpec& load) {
  return fmt::format(
      "Server: `{}`\nBenchmark: after a start and a warm-up, which are not timed, {} to /v1/completions, {} at a "
      "time{}. "
      "They are greedy and streamed, with {}, and each must get all of its {} (ignore_eos).\nAccuracy: {}.\n",
      excerpt(serve.command, 400), count_of(load.requests, "request"), load.concurrency,
      load.rate > 0 ? fmt::format(" at most, arriving at {:.3g} a second", load.rate) : "",
      load.dataset.empty() ? fmt::format("fresh random prompts of {}", count_of(load.input_tokens, "word"))
                           : "the user's prompts",
      count_of(load.output_tokens, "token"),
      serve.accuracy.empty()
          ? "greedy answers, to prose and to the timed requests, are compared with the original's up to the first "
            "token "
            "that differs, which scores the original's odds of it. The mean over tokens counts, so rounding passes, "
            "and real damage does not"
          : fmt::format("`{}`", excerpt(serve.accuracy, 400)));
}

// The defaults of [objective].
Objective serving_objective(const Table& table, const ServeSpec& serve, const LoadSpec& load) {
  Objective objective{.metric = table.find("metric") == nullptr ? "output_throughput_per_gpu"
                                                                : metric_name(table.text("metric"))};
  objective.goal = RE2::PartialMatch(objective.metric, "put|interactivity|accuracy") ? Goal::max : Goal::min;
  bool limits_accuracy = false;
  const auto check = [&](const std::string& metric, const char* key) {
    check_serving_metric(metric, table, key);
    if (metric == "request_goodput" && load.goodput.empty())
      table.fail(key,
                 "names request_goodput, which needs bounds. Under [load], add goodput = { ttft = 500, tpot = 50 }");
  };
  if (!objective.metric.empty()) check(objective.metric, "metric");
  for (const std::string& text : table.texts("limits")) {
    const auto limit = parse_limit(text);
    if (limit) check(limit->metric, "limits");
    limits_accuracy = limits_accuracy || (limit && limit->metric == "accuracy");
  }
  if (!limits_accuracy)
    objective.limits = {*parse_limit(serve.accuracy.empty() ? "accuracy >= 0.99" : "accuracy >= 0.99 * baseline")};
  return objective;
}

}  // namespace

LoadSpec parse_load(const Table& table, const SpecContext& context) {
  LoadSpec load{.rate = table.number("rate").value_or(0), .goodput = parse_goodput(table.table("goodput"))};
  if (table.find("rate") != nullptr && load.rate <= 0) table.fail("rate", "must be above zero: requests each second");
  load.concurrency = table.count_within("concurrency", 1, k_most_streams).value_or(load.concurrency);
  load.requests =
      table.count_within("requests", 1, k_most_requests).value_or(std::max(load.requests, load.concurrency));
  if (load.rate > 0 && table.find("concurrency") == nullptr) load.concurrency = k_most_streams;
  load.concurrency = std::min(load.concurrency, load.requests);
  load.input_tokens = table.count_within("input_tokens", 1, k_most_tokens).value_or(load.input_tokens);
  load.output_tokens = table.count_within("output_tokens", 1, k_most_tokens).value_or(load.output_tokens);
  if (const std::string dataset = table.text("dataset"); !dataset.empty()) load.dataset = context.absolute(dataset);
  if (table.find("sweep") != nullptr) load.sweep = parse_sweep(table);
  load.refuses_losses = table.choice("sweep_losses", {"report", "refuse"}) == "refuse";
  const int64_t most = std::max(load.requests, load.sweep.empty() ? 0 : load.at(load.sweep.back()).requests);
  if (most * (load.input_tokens + load.output_tokens) > k_most_in_a_run)
    table.fail("requests",
               fmt::format("makes a run of over {} tokens. Ask for fewer, or shorter ones", k_most_in_a_run));
  return load;
}

void read_serving(const Table& root, const SpecContext& context, Spec& spec) {
  if (root.find("serve") == nullptr) root.fail("load", "needs a server. Add [serve], with the command that starts it");
  const ServeSpec serve = parse_serve(root.table("serve"), context);
  const LoadSpec load = parse_load(root.table("load"), context);
  for (const char* key : {"results", "same_output", "ignore_output"}) {
    if (root.table("target").find(key) != nullptr)
      root.table("target").fail(key,
                                "has no use beside [serve], as Arbor makes the load itself. Remove one of the two");
  }
  spec.objective = serving_objective(root.table("objective"), serve, load);
  spec.workload = {.type = "serve",
                   .subject = "the server",
                   .command = serve.command,
                   .description = serving_text(serve, load),
                   .settings = ServingSpec{serve, load},
                   .stays_up = true,
                   .runs_outside = !serve.stop.empty(),
                   .sweep_runs = 2 * std::ssize(load.sweep),
                   .trusted_timing = "Arbor sent each load itself, with new prompts, and timed it",
                   .shown_metrics = {"output_throughput", "request_goodput", "mean_ttft_ms", "p99_ttft_ms",
                                     "mean_tpot_ms", "p99_itl_ms", "peak_memory"},
                   .compares_output = false,
                   .built_in_check = {{"the accuracy check",
                                       "its accuracy is within the limit, and every request was answered in full"}},
                   .engine = serve.engine,
                   .engine_facts = serve.facts,
                   .concurrency = load.concurrency,
                   .dataset = load.dataset};
  Strings caches = spec.workload.engine_facts.caches;
  for (auto& [name, path] : spec.workload.engine_facts.cache_variables) caches.push_back(path = context.absolute(path));
  for (const std::string& cache : caches) {
    const std::string path = context.absolute(cache);
    const auto covers = [&](const std::string& named) { return is_within(path, named) || is_within(named, path); };
    if (std::ranges::none_of(spec.sandbox.caches, covers) && std::ranges::none_of(spec.sandbox.writable, covers))
      spec.sandbox.caches.push_back(path);
  }
}

}  // namespace arbor
