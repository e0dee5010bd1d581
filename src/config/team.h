#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"

namespace arbor {

enum class Api { anthropic, chat, responses };

// Dollars for a million tokens.
struct Price {
  double input = 0;
  double output = 0;
  double cached = 0;
  double cache_write = 0;
  // A prompt of more tokens costs so many times as much.
  int64_t long_prompt = INT64_MAX;
  double long_input = 1, long_output = 1;

  [[nodiscard]] Price for_prompt(int64_t tokens) const {
    if (tokens <= long_prompt) return *this;
    return {input * long_input, output * long_output, cached * long_input, cache_write * long_input};
  }

  bool operator==(const Price&) const = default;
};

struct ModelSpec {
  std::string name;
  std::optional<Api> api;     // unset: the vendor's
  std::string url, key_env;   // empty: the vendor's
  std::string key_command;    // prints the key, in place of key_env
  bool key_is_token = false;  // it is sent as a bearer token, whatever the API
  std::map<std::string, std::string> headers;
  std::optional<Price> price;
  std::string effort;
  std::optional<int64_t> max_tokens;  // unset: by the model's own limit, or its context
  int64_t context = 200'000;
  bool tools = true;
  double timeout = 600;  // seconds of silence
  int64_t retries = 8;
  int64_t turns = 40;  // for one task

  bool operator==(const ModelSpec&) const = default;
};

struct AgentSpec {
  std::string command;
  std::optional<Strings> env;  // unset: the preset's variables, or all
  std::optional<Price> price;
};

// Who thinks, beside the rules. A role with no model works by rules alone.
struct Team {
  std::optional<ModelSpec> orchestrator, critic;
  std::vector<ModelSpec> specialists;  // all of them race on each action
  std::optional<AgentSpec> agent;      // takes the specialists' place
  std::string replay;                  // a file whose recorded replies stand in for every model

  [[nodiscard]] bool writes_code() const { return agent || !specialists.empty(); }
};

// The layers that a knob or a specialist may belong to.
inline const Strings& stack_layers() {
  static const Strings names{"application", "framework", "dispatch", "kernel", "compiler", "communication", "runtime"};
  return names;
}

}  // namespace arbor
