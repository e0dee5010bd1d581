#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/spec.h"
#include "store/records.h"

namespace arbor {

constexpr int64_t k_most_streams = 10'000;
constexpr int64_t k_most_requests = 100'000;

// [serve]: how to start an OpenAI-compatible server.
struct ServeSpec {
  std::string command, engine, stop;
  std::string health = "/health";
  std::string model;     // empty: the first that the server lists
  std::string accuracy;  // a command; empty for the built-in comparison
  std::string accuracy_metric = "accuracy";
  std::optional<int64_t> gpus;  // unset: found out from the memory that it takes
  EngineFacts facts;
};

// [load]: what one run asks of it.
struct LoadSpec {
  int64_t concurrency = 8;
  int64_t requests = 32;
  int64_t input_tokens = 128;
  int64_t output_tokens = 64;
  double rate = 0;                        // of Poisson arrivals, each second; 0: as soon as a stream is free
  std::string dataset;                    // the absolute path of a JSON Lines file; empty for random prompts
  std::map<std::string, double> goodput;  // "ttft", "tpot" or "e2el" -> milliseconds
  std::vector<int64_t> sweep{1};          // ascending
  bool refuses_losses = false;            // at those other concurrencies

  // The same load at another concurrency, with as many requests for each stream.
  [[nodiscard]] LoadSpec at(int64_t streams) const;
  // One request for each stream, all at once.
  [[nodiscard]] LoadSpec one_round() const;
  // As few requests as give the same batch sizes.
  [[nodiscard]] LoadSpec brief() const;

  bool operator==(const LoadSpec&) const = default;
};

// In WorkloadSpec::settings.
struct ServingSpec {
  ServeSpec serve;
  LoadSpec load;
};

inline const ServeSpec& serve_of(const Spec& spec) {
  return std::any_cast<const ServingSpec&>(spec.workload.settings).serve;
}

inline const LoadSpec& load_of(const Spec& spec) {
  return std::any_cast<const ServingSpec&>(spec.workload.settings).load;
}

// The options that make `docker run` pass on what Arbor sets for this version.
std::string container_arguments(const Spec& spec, const Settings& settings);

}  // namespace arbor
