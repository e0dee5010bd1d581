#pragma once

#include "workload/server/exchanges.h"
#include "workload/server/questions.h"

namespace arbor {

constexpr double k_longest_silence = 600;  // seconds; longer is a hang

using Completions = std::vector<Completion>;

// The first model that the server lists.
std::string served_model(const Endpoint& endpoint);

// Puts the questions to a server. Every one must complete at full length, and the first that does not ends the run.
Attempt<Completions> ask(const Endpoint& endpoint, const std::string& model, const Questions& questions,
                         const Pace& pace);

// Whether ask() failed because the server is strict about the fields that OpenAI does not define.
bool refuses_extensions(const Failure& failure);

// As `vllm bench serve` defines and names them, and `interactivity`: tokens each second for one user.
// Of the percentiles, it gives the 99th, and those in `wanted`.
Metrics serving_metrics(const Completions& completions, const LoadSpec& load, size_t gpus, const Strings& wanted);

}  // namespace arbor
