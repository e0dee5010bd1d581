#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"

namespace arbor {

constexpr int64_t k_most_streams = 10'000;
constexpr int64_t k_most_requests = 100'000;

// How to make an engine trace itself. "{folder}" stands for where the traces go.
struct EngineProfiler {
  Strings args;
  std::map<std::string, std::string> env;
  std::string start, stop;  // routes
};

// A way in which an engine is known to fail.
struct CrashSignature {
  std::string pattern;  // a regular expression for its log
  std::string cause, remedy;
  Strings cures;  // steps of its playbook, the likeliest first
};

// What an engine's playbook says of it, beside its steps.
struct EngineFacts {
  Strings help{"--help"};
  Strings caches;
  std::vector<EngineProfiler> profilers;
  std::vector<CrashSignature> crashes;

  // The first that matches; null if none does.
  [[nodiscard]] const CrashSignature* recognise(const std::string& log) const;
};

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
};

}  // namespace arbor
