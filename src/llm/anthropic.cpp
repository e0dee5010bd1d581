#include "llm/dialect.h"

namespace arbor {
namespace {

Strings headers(const std::string& key) {
  Strings all{"anthropic-version: 2023-06-01"};
  if (!key.empty()) all.push_back("x-api-key: " + key);
  return all;
}

Json blocks_of(const Message& message) {
  // Thinking blocks are signed, and must go back unchanged and in place.
  if (Json native = parse_json(message.native); native.is_array() && !native.empty()) return native;
  Json blocks = Json::array();
  for (const ToolResult& result : message.results)
    blocks.push_back(
        {{"type", "tool_result"}, {"tool_use_id", result.id}, {"content", result.text}, {"is_error", result.is_error}});
  if (!trim(message.text).empty() || (blocks.empty() && message.calls.empty()))
    blocks.push_back({{"type", "text"}, {"text", trim(message.text).empty() ? "(nothing)" : message.text}});
  for (const ToolCall& call : message.calls)
    blocks.push_back({{"type", "tool_use"}, {"id", call.id}, {"name", call.name}, {"input", arguments_object(call)}});
  return blocks;
}

Json anthropic_request(const Prompt& prompt, const ModelSpec& model) {
  const Json cache = cache_control(prompt);
  Json body{
      {"model", model.name}, {"max_tokens", prompt.max_tokens}, {"stream", true}, {"thinking", {{"type", "adaptive"}}}};
  if (!model.effort.empty()) body["output_config"] = {{"effort", model.effort}};
  if (model.effort == "none") {
    body.erase("thinking");
    body.erase("output_config");
  }
  for (const Tool& tool : prompt.tools)
    body["tools"].push_back(
        {{"name", tool.name}, {"description", tool.description}, {"input_schema", parse_json(tool.parameters)}});
  for (const Message& message : prompt.messages) {
    if (message.speaker == Speaker::system) {
      body["system"].push_back({{"type", "text"}, {"text", message.text}, {"cache_control", cache}});
    } else {
      body["messages"].push_back(
          {{"role", message.speaker == Speaker::user ? "user" : "assistant"}, {"content", blocks_of(message)}});
    }
  }
  // One mark serves every task of this role, and the other this conversation's next turn.
  body["messages"].back()["content"].back()["cache_control"] = cache;
  return body;
}

void read_usage(const Json& usage, Received& received) {
  if (!usage.is_object()) return;
  Usage& sum = (received.charge ? *received.charge : received.charge.emplace()).usage;
  sum = {std::max(sum.input, count_field(usage, "input_tokens")),
         std::max(sum.cached, count_field(usage, "cache_read_input_tokens")),
         std::max(sum.cache_write, count_field(usage, "cache_creation_input_tokens")),
         std::max(sum.output, count_field(usage, "output_tokens"))};
}

void read_stop(const Json& object, Message& message) {
  const std::string reason = text_field(object, "stop_reason");
  if (reason == "max_tokens" || reason == "model_context_window_exceeded") message.finish = Finish::cut_off;
  if (reason != "refusal") return;
  message.finish = Finish::refused;
  message.text = text_field(field(object, "stop_details"), "category");
}

void add_block(Json block, const std::string& streamed_input, Message& message, Json& native) {
  const std::string type = text_field(block, "type");
  if (type == "text" && trim(text_field(block, "text")).empty()) return;  // which the API sends, and does not take back
  if (type == "text") message.text += text_field(block, "text");
  if (type == "tool_use") {
    message.calls.push_back({text_field(block, "id"), text_field(block, "name"),
                             streamed_input.empty() ? json_text(field(block, "input")) : streamed_input});
    block["input"] = arguments_object(message.calls.back());
  }
  native.push_back(std::move(block));
}

Received read_anthropic(const std::vector<Json>& events) {
  Received received;
  std::map<int64_t, std::pair<Json, std::string>> blocks;
  for (const Json& event : events) {
    const std::string type = text_field(event, "type");
    const Json& delta = field(event, "delta");
    read_usage(field(type == "message_start" ? field(event, "message") : event, "usage"), received);
    read_stop(type == "message_delta" ? delta : event, received.message);
    for (const Json& block : items(event, "content")) blocks[static_cast<int64_t>(blocks.size())].first = block;
    received.is_whole = received.is_whole || type == "message_stop" || field(event, "content").is_array();
    if (type == "content_block_start") blocks[count_field(event, "index")].first = field(event, "content_block");
    if (type != "content_block_delta") continue;
    auto& [block, input] = blocks[count_field(event, "index")];
    input += text_field(delta, "partial_json");
    for (const char* part : {"text", "thinking", "signature"}) {
      if (!delta.contains(part) || !block.is_object()) continue;
      if (!block[part].is_string()) block[part] = "";
      block[part].get_ref<std::string&>() += text_field(delta, part);
    }
  }
  Json native = Json::array();
  for (const auto& [index, block] : blocks) {
    if (block.first.is_object() && received.message.finish != Finish::refused)
      add_block(block.first, block.second, received.message, native);
  }
  received.message.native = json_text(native);
  return received;
}

}  // namespace

const Dialect k_anthropic{"/messages", headers, anthropic_request, read_anthropic};

}  // namespace arbor
