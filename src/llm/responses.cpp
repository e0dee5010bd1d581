#include "llm/dialect.h"

namespace arbor {
namespace {

void add_items(const Message& message, Json& input) {
  // With nothing stored at the provider, every item goes back, the encrypted reasoning too.
  if (const Json native = parse_json(message.native); native.is_array() && !native.empty()) {
    input.insert(input.end(), native.begin(), native.end());
    return;
  }
  for (const ToolResult& result : message.results)
    input.push_back({{"type", "function_call_output"}, {"call_id", result.id}, {"output", result.text}});
  if (!message.text.empty())
    input.push_back({{"role", message.speaker == Speaker::user ? "user" : "assistant"}, {"content", message.text}});
  for (const ToolCall& call : message.calls)
    input.push_back({{"type", "function_call"},
                     {"call_id", call.id},
                     {"name", call.name},
                     {"arguments", json_text(arguments_object(call))}});
}

Json responses_request(const Prompt& prompt, const ModelSpec& model) {
  Json body{{"model", model.name},
            {"max_output_tokens", prompt.max_tokens},
            {"stream", true},
            {"store", false},
            {"include", Json::array({"reasoning.encrypted_content"})},
            {"prompt_cache_key", digest(prompt.messages.at(0).text)},
            {"instructions", prompt.messages.at(0).text},
            {"input", Json::array()}};
  if (!model.effort.empty()) body["reasoning"] = {{"effort", model.effort}};
  for (const Tool& tool : prompt.tools) {
    body["tools"].push_back({{"type", "function"},
                             {"name", tool.name},
                             {"description", tool.description},
                             {"parameters", parse_json(tool.parameters)},
                             {"strict", false}});
  }
  for (size_t i = 1; i < prompt.messages.size(); ++i) add_items(prompt.messages[i], body["input"]);
  return body;
}

void read_item(const Json& item, Message& message) {
  const std::string type = text_field(item, "type");
  if (type == "function_call")
    message.calls.push_back({text_field(item, "call_id"), text_field(item, "name"), text_field(item, "arguments")});
  if (type != "message") return;
  for (const Json& part : items(item, "content")) {
    message.text += text_field(part, "text") + text_field(part, "refusal");
    if (text_field(part, "type") == "refusal") message.finish = Finish::refused;
  }
}

Received read_responses(const std::vector<Json>& events) {
  Received received;
  Json output = Json::array();
  for (const Json& event : events) {
    const std::string type = text_field(event, "type");
    if (type == "response.output_item.done") output.push_back(field(event, "item"));
    const Json& response = event.contains("response") ? event["response"] : event;
    if (const Json& usage = field(response, "usage"); usage.is_object())
      received.charge = openai_charge(usage, "input_tokens", "output_tokens");
    const std::string status = text_field(response, "status");
    if (status != "completed" && status != "incomplete" && type != "response.completed" && !event.contains("output"))
      continue;
    received.is_whole = true;
    if (output.empty()) output = items(response, "output");
    if (status == "incomplete")
      received.message.finish = text_field(field(response, "incomplete_details"), "reason") == "content_filter"
                                    ? Finish::refused
                                    : Finish::cut_off;
  }
  for (const Json& item : output) read_item(item, received.message);
  received.message.native = json_text(output);
  return received;
}

}  // namespace

const Dialect k_responses{"/responses", bearer, responses_request, read_responses};

}  // namespace arbor
