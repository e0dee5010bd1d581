#include "cli/load_command.h"

#include <re2/re2.h>

#include <random>

#include "base/error.h"
#include "cli/json_parts.h"
#include "workload/server/load.h"
#include "workload/server/parse_serving.h"

namespace arbor {
namespace {

// By the rules for [load], so that the two cannot drift apart.
LoadSpec given_load(const Arguments& arguments) try {
  toml::table values;
  for (const auto& [key, value] : arguments.load) {
    if (!value.empty()) values.insert(key, value);
  }
  return parse_load(Table(&values, ""), {.root = fs::current_path(), .home = environment_value("HOME")});
} catch (const Error& error) {
  const std::string message = std::string(error.what()).substr(std::string_view(":1: ").size());
  const size_t gap = message.find(' ');
  throw Error(Fault::usage, "--{}{}", replace_all(message.substr(0, gap), "_", "-"), message.substr(gap));
}

}  // namespace

Answer load_command(const Arguments& arguments) {
  std::string scheme;
  std::string place;
  if (!RE2::FullMatch(arguments.subject, R"((https?://)?([\w\[][!-~]*?)(?:/v1(?:/completions)?)?/?)", &scheme,
                      &place) ||
      contains(place, "://"))
    throw Error(Fault::usage, "\"{}\" is not a server's address. Write one such as http://127.0.0.1:8000",
                excerpt(arguments.subject));
  Endpoint endpoint{(scheme.empty() ? "http://" : scheme) + place};
  const LoadSpec load = given_load(arguments);
  const auto seed = static_cast<Seed>(arguments.seed.value_or(std::random_device()()));
  const Questions questions = QuestionMaker(load).make(load, seed);
  const std::string model = arguments.model.empty() ? served_model(endpoint) : arguments.model;
  const Pace pace{.concurrency = static_cast<size_t>(load.concurrency), .silence = k_longest_silence};
  auto answers = ask(endpoint, model, questions, pace);
  if (!answers && refuses_extensions(answers.error())) {
    endpoint.takes_extensions = false;
    answers = ask(endpoint, model, questions, pace);
  }
  if (!answers)
    throw Error(Fault::baseline, "{}. Check that {} is up, and streams from /v1/completions", answers.error().detail,
                endpoint.url);
  const Metrics metrics = serving_metrics(*answers, load, 0, {});
  if (arguments.json) return {printed(Json(metrics))};
  Answer answer;
  for (const auto& [name, value] : metrics) answer.text += fmt::format("{}: {:.6g}\n", name, value);
  return answer;
}

}  // namespace arbor
