#include "llm/dialect.h"

namespace arbor {
namespace {

Json assistant_message(const Message& message) {
  // The native form holds what a vendor wants back: reasoning, and signatures on the calls.
  Json entry = parse_json(message.native);
  if (!entry.is_object()) entry = Json::object();
  const Json native_calls = items(entry, "tool_calls");
  entry.erase("tool_calls");
  entry["role"] = "assistant";
  entry["content"] = message.text.empty() && message.calls.empty() ? "(nothing)" : message.text;
  for (size_t i = 0; i < message.calls.size(); ++i) {
    Json call = i < native_calls.size() ? native_calls[i] : Json::object();
    call["id"] = message.calls[i].id;
    call["type"] = "function";
    call["function"] = {{"name", message.calls[i].name}, {"arguments", json_text(arguments_object(message.calls[i]))}};
    entry["tool_calls"].push_back(call);
  }
  return entry;
}

Json chat_request(const Prompt& prompt, const ModelSpec& model) {
  // Compatible servers all know the old name, and some ignore the new one.
  const bool is_openai = contains(model.url, "api.openai.com");
  Json body{{"model", model.name},
            {is_openai ? "max_completion_tokens" : "max_tokens", prompt.max_tokens},
            {"stream", true},
            {"stream_options", {{"include_usage", true}}}};
  if (is_openai) body["prompt_cache_key"] = digest(prompt.messages.at(0).text);
  if (!model.effort.empty()) body["reasoning_effort"] = model.effort;
  for (const Tool& tool : prompt.tools) {
    body["tools"].push_back(
        {{"type", "function"},
         {"function",
          {{"name", tool.name}, {"description", tool.description}, {"parameters", parse_json(tool.parameters)}}}});
  }
  Json& messages = body["messages"];
  for (const Message& message : prompt.messages) {
    for (const ToolResult& result : message.results)
      messages.push_back({{"role", "tool"}, {"tool_call_id", result.id}, {"content", result.text}});
    if (message.speaker == Speaker::model) {
      messages.push_back(assistant_message(message));
    } else if (!message.text.empty()) {
      messages.push_back({{"role", message.speaker == Speaker::system ? "system" : "user"}, {"content", message.text}});
    }
  }
  // Behind a router too, Claude caches only what is marked.
  for (Json* marked : {&messages.front(), &messages.back()}) {
    if (Json& content = (*marked)["content"]; model.name.starts_with("anthropic/") && content.is_string())
      content = Json::array({{{"type", "text"}, {"text", content}, {"cache_control", cache_control(prompt)}}});
  }
  return body;
}

// Joins streamed parts into the reply that a server would have sent whole.
class Assembler {
 public:
  void add(const Json& part) {
    m_text += text_field(part, "content");
    for (const Json& piece : items(part, "content")) m_text += text_field(piece, "text");
    m_refusal += text_field(part, "refusal");
    for (const char* name : {"reasoning_content", "reasoning"}) m_reasoning[name] += text_field(part, name);
    for (const Json& detail : items(part, "reasoning_details")) add_detail(detail);
    for (const Json& call : items(part, "tool_calls")) add_call(call);
  }

  void finish(Message& message) {
    message.text = m_text + m_refusal;
    if (!m_refusal.empty()) message.finish = Finish::refused;
    for (size_t i = 0; i < m_calls.size(); ++i) {
      if (m_calls[i].id.empty()) m_calls[i].id = "call" + digest(m_calls[i].arguments + std::to_string(i)).substr(0, 5);
    }
    message.calls = m_calls;
    for (const auto& [name, text] : m_reasoning) {
      if (!text.empty()) m_native[name] = text;
    }
    message.native = json_text(m_native);
  }

 private:
  void add_call(const Json& call) {
    // Gemini gives no index, or the same one to all: there, a new id or name starts a new call.
    const Json& function = field(call, "function");
    const std::string id = text_field(call, "id");
    const auto known = m_places.find(count_field(call, "index"));
    const bool is_new = known == m_places.end() || (!id.empty() && id != m_calls[known->second].id) ||
                        (id.empty() && !call.contains("index") && function.contains("name"));
    if (is_new) {
      m_places[count_field(call, "index")] = m_calls.size();
      m_calls.push_back({id});
      m_native["tool_calls"].push_back(Json::object());
    }
    const size_t place = m_places[count_field(call, "index")];
    if (m_calls[place].name.empty()) m_calls[place].name = text_field(function, "name");
    m_calls[place].arguments +=
        field(function, "arguments").is_object() ? json_text(function["arguments"]) : text_field(function, "arguments");
    if (call.contains("extra_content")) m_native["tool_calls"][place]["extra_content"] = call["extra_content"];
  }

  void add_detail(const Json& detail) {
    Json& details = m_native["reasoning_details"];
    const bool goes_on = !details.empty() && text_field(detail, "type") == "reasoning.text" &&
                         field(details.back(), "type") == detail["type"] &&
                         field(details.back(), "index") == field(detail, "index");
    if (!goes_on) return details.push_back(detail);
    Json& text = details.back()["text"];
    if (!text.is_string()) text = "";
    text.get_ref<std::string&>() += text_field(detail, "text");
    if (!text_field(detail, "signature").empty()) details.back()["signature"] = detail["signature"];
  }

  std::string m_text, m_refusal;
  std::map<std::string, std::string> m_reasoning;
  std::vector<ToolCall> m_calls;
  std::map<int64_t, size_t> m_places;
  Json m_native = Json::object();
};

Received read_chat(const std::vector<Json>& events) {
  Received received;
  Assembler assembler;
  for (const Json& event : events) {
    if (const Json& usage = field(event, "usage"); usage.is_object() && usage.contains("prompt_tokens"))
      received.charge = openai_charge(usage, "prompt_tokens", "completion_tokens");
    received.is_whole = received.is_whole || event.is_boolean();
    if (items(event, "choices").empty()) continue;
    const Json& choice = event["choices"][0];
    assembler.add(field(choice, choice.contains("delta") ? "delta" : "message"));
    const std::string reason = text_field(choice, "finish_reason");
    if (reason == "error") return {.charge = received.charge};
    if (reason == "length") received.message.finish = Finish::cut_off;
    if (reason == "content_filter") received.message.finish = Finish::refused;
    received.is_whole = received.is_whole || !reason.empty() || choice.contains("message");
  }
  assembler.finish(received.message);
  return received;
}

}  // namespace

const Dialect k_chat{"/chat/completions", bearer, chat_request, read_chat};

}  // namespace arbor
