#include "llm/dialect.h"

#include "base/text.h"

namespace arbor {

const Dialect& dialect_of(Api api) {
  return api == Api::anthropic ? k_anthropic : api == Api::chat ? k_chat : k_responses;
}

std::vector<Json> events_in(std::string_view body) {
  if (Json whole = parse_json(body); whole.is_structured())
    return std::vector<Json>(1, whole.is_array() && !whole.empty() ? whole[0] : whole);
  std::vector<Json> events;
  std::string data;
  const auto take_event = [&] {
    Json event = data == "[DONE]" ? Json(true) : parse_json(data);
    if (event.is_null()) return;
    events.push_back(std::move(event));
    data.clear();
  };
  while (!body.empty()) {
    const std::string_view line = take_line(body);
    // Some servers put an error in a field of that name.
    if (line.starts_with("error:")) events.push_back({{"error", parse_json(line.substr(6))}});
    // Some leave out the empty line after an event. One that goes on past its first line is read at its end.
    const bool is_first = data.empty() && line.starts_with("data:");
    if (line.starts_with("data:")) data += trim(line.substr(5));
    if (!data.empty() && (is_first || line.empty() || body.empty())) take_event();
    if (line.empty()) data.clear();
  }
  return events;
}

Json arguments_object(const ToolCall& call) {
  Json arguments = parse_json(call.arguments);
  return arguments.is_object() ? arguments : Json::object();
}

Charge openai_charge(const Json& usage, const std::string& input_name, const char* output_name) {
  const Json& details = field(usage, (input_name + "_details").c_str());
  const int64_t cached = count_field(details, "cached_tokens");
  const int64_t written = count_field(details, "cache_write_tokens");
  const int64_t prompt = count_field(usage, input_name.c_str());
  // Gemini counts its thinking only in the total.
  const int64_t output = std::max(count_field(usage, output_name), count_field(usage, "total_tokens") - prompt);
  return {{std::max<int64_t>(prompt - cached - written, 0), cached, written, output}, number_field(usage, "cost")};
}

Json cache_control(const Prompt& prompt) {
  return prompt.caches_for_an_hour ? Json{{"type", "ephemeral"}, {"ttl", "1h"}} : Json{{"type", "ephemeral"}};
}

Strings bearer(const std::string& key) {
  return key.empty() ? Strings() : Strings{"Authorization: Bearer " + key};
}

}  // namespace arbor
