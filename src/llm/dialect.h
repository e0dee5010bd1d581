#pragma once

#include "config/team.h"
#include "llm/json.h"
#include "llm/model.h"

namespace arbor {

// A reply, as far as it came.
struct Received {
  Message message{.speaker = Speaker::model};
  std::optional<Charge> charge;
  bool is_whole = false;
};

// One API's wire format. Nothing here has an effect.
struct Dialect {
  const char* path;  // after the base address
  Strings (*headers)(const std::string& key);
  Json (*request)(const Prompt& prompt, const ModelSpec& model);
  // From the events of a stream, or from one object where the server did not stream.
  Received (*read)(const std::vector<Json>& events);
};

extern const Dialect k_anthropic, k_chat, k_responses;
const Dialect& dialect_of(Api api);

// The JSON of each server-sent event in `body`, or `body` itself where that is JSON. The end mark "[DONE]" is `true`.
std::vector<Json> events_in(std::string_view body);

// What an API needs as a call's arguments, whatever a model wrote.
Json arguments_object(const ToolCall& call);
// From the `usage` of either of OpenAI's APIs, which differ only in these two names.
Charge openai_charge(const Json& usage, const std::string& input_name, const char* output_name);

Json cache_control(const Prompt& prompt);
// "Authorization: Bearer ...", if there is a key.
Strings bearer(const std::string& key);

}  // namespace arbor
