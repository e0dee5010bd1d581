#include "workload/server/load.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/quick_json.h"
#include "stats/estimate.h"

namespace arbor {
namespace {

std::optional<Failure> fault_in(const Completion& completion, const Question& question, bool may_end_early) {
  if (!completion.error.empty()) return Failure{Reason::bench_failed, "a request failed: " + completion.error};
  if (completion.output_tokens == question.tokens || may_end_early) return std::nullopt;
  return Failure{Reason::wrong_output, fmt::format("an answer ended after {} of its {}, though ignore_eos was set",
                                                   completion.output_tokens, count_of(question.tokens, "token"))};
}

// Between the two nearest values, as NumPy has it.
double percentile(const Values& sorted, double percent) {
  if (sorted.empty()) return 0;
  const double place = percent / 100 * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(place);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)], place - std::floor(place));
}

void add_latency(Metrics& metrics, const std::string& name, Values values, const Strings& wanted) {
  std::ranges::sort(values);
  const std::string ending = "_" + name + "_ms";
  metrics["mean" + ending] = mean(values);
  metrics["median" + ending] = median(values);
  metrics["p99" + ending] = percentile(values, 99);
  const auto count = static_cast<double>(std::max<size_t>(values.size(), 1));
  for (const std::string& metric : wanted) {
    if (metric == "std" + ending) metrics[metric] = deviation(values) * std::sqrt((count - 1) / count);
    if (metric.starts_with('p') && metric.ends_with(ending))
      metrics[metric] = percentile(values, std::strtod(metric.c_str() + 1, nullptr));
  }
}

}  // namespace

std::string served_model(const Endpoint& endpoint) {
  const std::string name(parse_quickly(fetch(endpoint, "/v1/models", 10).body)["data"].first()["id"].text());
  return name.empty() ? "default" : name;
}

Attempt<Completions> ask(const Endpoint& endpoint, const std::string& model, const Questions& questions,
                         const Pace& pace) {
  std::vector<CompletionReader> readers(questions.begin(), questions.end());
  Completions completions(questions.size());
  std::vector<Exchange> exchanges(questions.size());
  std::optional<Failure> failure;
  size_t answered = 0;
  for (size_t i = 0; i < questions.size(); ++i) {
    const auto on_end = [&, i] {
      completions[i] = readers[i].finish(exchanges[i].status, exchanges[i].fault);
      completions[i].sent = exchanges[i].sent;
      completions[i].ended = exchanges[i].ended;
      failure = fault_in(completions[i], questions[i], !endpoint.takes_extensions);
      ++answered;
      return !failure;
    };
    exchanges[i] = {"/v1/completions", request_body(questions[i], model, endpoint.takes_extensions), questions[i].due,
                    [&, i](std::string_view bytes, double moment) { return readers[i].take(bytes, moment); }, on_end};
  }
  const Halted halted = perform(endpoint, exchanges, pace);
  if (failure) return tl::unexpected(*failure);
  if (answered == questions.size()) return completions;
  return tl::unexpected(Failure{
      halted == Halted::timed_out ? Reason::timed_out : Reason::bench_failed,
      fmt::format("server had answered {} of {} when it {}", answered, count_of(std::ssize(questions), "request"),
                  halted == Halted::timed_out ? "was stopped at its timeout" : "ended")});
}

bool refuses_extensions(const Failure& failure) {
  return RE2::PartialMatch(failure.detail, "HTTP (422|400.*(ignore_eos|repetition_penalty))");
}

Metrics serving_metrics(const Completions& completions, const LoadSpec& load, size_t gpus, const Strings& wanted) {
  std::map<std::string, Values> latencies{{"ttft", {}}, {"tpot", {}}, {"itl", {}}, {"e2el", {}}};
  double duration = 1e-9;
  double input = 0;
  double output = 0;
  double good = 0;
  for (const Completion& completion : completions) {
    const auto& chunks = completion.chunks;
    Metrics own{{"ttft", 1000 * (chunks.front().moment - completion.sent)},
                {"e2el", 1000 * (chunks.back().moment - completion.sent)}};
    if (completion.output_tokens > 1)
      own["tpot"] = (own["e2el"] - own["ttft"]) / static_cast<double>(completion.output_tokens - 1);
    for (const auto& [name, value] : own) latencies[name].push_back(value);
    for (size_t i = 1; i < chunks.size(); ++i)
      latencies["itl"].push_back(1000 * (chunks[i].moment - chunks[i - 1].moment));
    good +=
        std::ranges::all_of(load.goodput, [&](const auto& bound) { return own[bound.first] <= bound.second; }) ? 1 : 0;
    duration = std::max(duration, completion.ended);
    input += static_cast<double>(completion.input_tokens);
    output += static_cast<double>(completion.output_tokens);
  }
  const auto requests = static_cast<double>(completions.size());
  Metrics metrics{{"duration", duration},        {"completed", requests},         {"failed", 0},
                  {"total_input_tokens", input}, {"total_output_tokens", output}, {"gpus", static_cast<double>(gpus)}};
  for (const auto& [name, amount] :
       Metrics{{"request", requests}, {"output", output}, {"total_token", input + output}}) {
    metrics[name + "_throughput"] = amount / duration;
    metrics[name + "_throughput_per_gpu"] = amount / duration / static_cast<double>(std::max<size_t>(gpus, 1));
  }
  if (!load.goodput.empty()) metrics["request_goodput"] = good / duration;
  for (auto& [name, values] : latencies) add_latency(metrics, name, std::move(values), wanted);
  metrics["interactivity"] = metrics["mean_tpot_ms"] > 0 ? 1000 / metrics["mean_tpot_ms"] : 0;
  return metrics;
}

}  // namespace arbor
