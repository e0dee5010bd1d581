// What models, coding agents and MCP clients send.

#include <algorithm>
#include <cmath>
#include <thread>

#include "cli/mcp_server.h"
#include "llm/cost_budget.h"
#include "llm/http_model.h"
#include "llm/recording.h"
#include "parsers/targets.h"
#include "propose/agent/edit.h"
#include "propose/agent/outside_agent.h"
#include "propose/agent/patches.h"
#include "propose/agent/plain_text.h"

namespace arbor::parsers {
namespace {

// Nothing that a provider says can add to the budget, or make it meaningless.
void check_charge(const Charge& charge) {
  const Usage& usage = charge.usage;
  REQUIRE(std::min({usage.input, usage.cached, usage.cache_write, usage.output}) >= 0);
  const double dollars = bill_for(charge, Price{3, 15, 1, 4}).known_dollars;
  REQUIRE(dollars >= 0 && std::isfinite(dollars));
}

struct OneResponse final : Network {
  HttpResponse send(const HttpRequest& request) override {
    REQUIRE(parse_json(request.body).is_object() || request.body.size() > 500);  // a deep reply may nest past the limit
    return response;
  }
  void wait(double seconds) override { REQUIRE(seconds >= 0 && seconds <= 300); }

  HttpResponse response;
};

// The model's reply, which is then sent back to it as part of the next prompt.
std::optional<Message> reply_to(const HttpResponse& response, Api api) {
  OneResponse network;
  network.response = response;
  HttpModel model({.name = "m", .api = api, .url = "http://server/v1", .retries = 1}, std::make_shared<ApiKey>("key"),
                  network, [](const std::string& /*note*/) {});
  Prompt prompt{.messages = {{.speaker = Speaker::system, .text = "s"}, {.text = "u"}}, .max_tokens = 32'000};
  const auto reply = model.answer(prompt, check_charge);
  if (!reply) {
    REQUIRE(!reply.error().detail.empty() && is_utf8(reply.error().detail));
    return std::nullopt;
  }
  prompt.messages.insert(prompt.messages.end(), {*reply, {.text = "Go on."}});
  REQUIRE(model.answer(prompt, check_charge));
  return *reply;
}

auto replies_of(Api api) {
  return [=](const std::string& input) {
    const std::vector<Json> events = events_in(input);
    if (is_plain_text(input)) REQUIRE(events_in(with_crlf(input)) == events);
    const auto reply = reply_to({.status = 200, .body = input}, api);
    if (reply) REQUIRE(is_utf8(reply->text) && !events.empty());
    return reply.has_value();
  };
}

// The input is a status, a Retry-After header and a body.
bool provider_error(const std::string& input) {
  const Strings fields = fields_of(input, 3);
  const int status = 400 + std::atoi(fields[0].substr(0, 3).c_str()) % 200;
  for (const Api api : {Api::anthropic, Api::chat, Api::responses})
    REQUIRE(!reply_to({std::max(status, 300), {{"retry-after", fields[1]}}, fields[2]}, api));
  return true;
}

bool plain_text(const std::string& input) {
  const auto texts_of = [](const std::string& reply) {
    Strings texts;
    for (const auto& calls : {calls_in_text(reply, "plan"), rewrite_in_text(reply)}) {
      for (const ToolCall& call : calls) {
        REQUIRE(parse_json(call.arguments).is_object());
        texts.push_back(call.name + (call.name == "submit" ? "" : call.arguments));
      }
    }
    return texts;
  };
  const Strings texts = texts_of(input);
  if (is_plain_text(input)) {
    REQUIRE(texts_of(with_crlf(input)) == texts);
    // Any text that holds no mark can be put in a block.
    const auto calls = calls_in_text("a.c\n<<<<<<< SEARCH\nold\n=======\n" + input + "\n>>>>>>> REPLACE\n", "");
    if (!contains(input, ">>>>")) REQUIRE(text_field(parse_json(calls.at(0).arguments), "new") == input + "\n");
  }
  return !texts.empty();
}

// The input is a file, the old text, the new, and the text that the passage goes on to.
bool edit(const std::string& input) {
  const Strings fields = fields_of(input, 4);
  const std::string& file = fields[0];
  const std::string& old_text = fields[1];
  const auto edited = apply_edit(file, {old_text, fields[3], fields[2]});
  if (!edited) REQUIRE(!edited.error().empty() && is_utf8(edited.error()));
  if (!is_plain_text(input)) return edited.has_value();

  // Lines that are there just once are replaced as they stand.
  const std::string passage = "\n" + old_text + "\n";
  const std::string framed = "first" + passage + "last\n";
  if (!trim(old_text).empty() && framed.find(old_text) == framed.rfind(old_text))
    REQUIRE(apply_edit(framed, {old_text + "\n", "", fields[2] + "\n"}) == "first\n" + fields[2] + "\nlast\n");
  if (contains(file, "\n") && !old_text.starts_with('\n') && !fields[3].starts_with('\n')) {
    const auto again = apply_edit(with_crlf(file), {old_text, fields[3], fields[2]});
    REQUIRE(again.has_value() == edited.has_value() && (!edited || *again == with_crlf(*edited)));
  }
  return edited.has_value();
}

bool patch(const std::string& input) {
  const std::string code = changed_code({.patches = {input}});
  for (const std::string_view line : split(code, "\n"))
    REQUIRE(line.starts_with("In ") || line.starts_with('+') || line.starts_with('-'));
  if (is_plain_text(input)) REQUIRE(changed_code({.patches = {with_crlf(input)}}) == code);
  REQUIRE(code_in("a.c", "/* a\n b */\n\n// c\n" + input) == code_in("a.c", input));
  REQUIRE(code_in("a.py", "  # c\n" + input) == code_in("a.py", input));
  return !code.empty();
}

bool agent_output(const std::string& input) {
  const AgentOutput output = read_agent_output({.out = input});
  REQUIRE(is_utf8(output.summary) && is_utf8(output.error));
  if (output.charge) check_charge(*output.charge);
  return output.charge.has_value();
}

// A recording of the first turns of `model`.
std::string recorded_again(RecordedModel model) {
  std::vector<RecordedReply> replies;
  for (const std::string& subject : model.subjects())
    replies.push_back({subject, 1, model.answer({.subject = subject}, check_charge).value()});
  return recording_text("again", replies);
}

bool recording(const std::string& input) {
  const std::string text = recorded_again(RecordedModel(scratch_file("replies.jsonl", input)));
  REQUIRE(unrefused([&] { return recorded_again(RecordedModel(scratch_file("replies.jsonl", text))); }) == text);
  return true;
}

bool mcp(const std::string& input) {
  Strings sent;
  McpServer server(
      parse_json(R"([{"name": "status"}])"), "instructions",
      [](const std::string& /*tool*/, const Json& /*arguments*/, const McpServer::Progress& progress) {
        progress("half way");
        return Json::object();
      },
      [&](const std::string& line) { sent.push_back(line); });
  server.receive(input);
  while (server.is_busy()) std::this_thread::yield();

  // Each request gets one answer, with its id and on one line. A notification gets none.
  const Json request = parse_json(input);
  std::vector<Json> answers;
  for (const std::string& line : sent) {
    REQUIRE(line.find('\n') == line.size() - 1 && is_utf8(line));
    if (!contains(line, R"("method":"notifications/progress")")) answers.push_back(parse_json(line));
  }
  REQUIRE(answers.size() <= 1);
  const Json& id = field(request, "id");
  if (field(request, "method").is_string()) {
    REQUIRE(answers.empty() == !request.contains("id"));
    if (id.is_string() || id.is_number_integer()) REQUIRE(field(answers.at(0), "id") == id);
  }
  if (!answers.empty()) REQUIRE(answers[0].contains("result") != answers[0].contains("error"));
  return !answers.empty() && answers[0].contains("result");
}

std::string stream_of(const Strings& events) {
  std::string text;
  for (const std::string& event : events) text += "event: e\ndata: " + event + "\n\n";
  return text;
}

}  // namespace

ParserTargets model_targets() {
  return {
      {"anthropic",
       replies_of(Api::anthropic),
       {stream_of(
            {R"({"type": "message_start", "message": {"usage": {"input_tokens": 9, "cache_read_input_tokens": 2}}})",
             R"({"type": "content_block_start", "index": 0, "content_block": {"type": "thinking"}})",
             R"({"type": "content_block_delta", "index": 0, "delta": {"thinking": "hm", "signature": "s"}})",
             R"({"type": "content_block_start", "index": 1, "content_block": {"type": "tool_use", "id": "a", "name": "read"}})",
             R"({"type": "content_block_delta", "index": 1, "delta": {"partial_json": "{\"path\": 1}"}})",
             R"({"type": "message_delta", "delta": {"stop_reason": "max_tokens"}, "usage": {"output_tokens": 5}})",
             "{\"type\":\ndata: \"message_stop\"}"}),
        R"({"content": [{"type": "text", "text": "<think>a</think> b"}], "stop_reason": "end_turn"})"}},
      {"openai_chat",
       replies_of(Api::chat),
       {stream_of(
            {R"({"choices": [{"delta": {"content": "a", "reasoning_details": [{"type": "reasoning.text", "text": "r"}]}}]})",
             R"({"choices": [{"delta": {"tool_calls": [{"index": 0, "id": "c", "function": {"name": "read", "arguments": "{"}}]}}]})",
             R"({"choices": [{"delta": {"tool_calls": [{"index": 0, "function": {"arguments": "}"}, "extra_content": 1}]}, "finish_reason": "stop"}]})",
             R"({"usage": {"prompt_tokens": 9, "completion_tokens": 2, "cost": 0.5, "prompt_tokens_details": {"cached_tokens": 3}}})",
             "[DONE]"}),
        R"({"choices": [{"message": {"content": [{"text": "a"}], "refusal": null}, "finish_reason": "length"}]})"},
       {R"({"choices": [{"message": {}}], "usage": {"prompt_tokens": 1, "cost": -5}})"}},
      {"openai_responses",
       replies_of(Api::responses),
       {stream_of(
            {R"({"type": "response.output_item.done", "item": {"type": "function_call", "call_id": "c", "name": "read", "arguments": "{}"}})",
             R"({"type": "response.completed", "response": {"status": "completed", "usage": {"input_tokens": 9, "output_tokens": 2}}})"}),
        R"({"status": "incomplete", "output": [{"type": "message", "content": [{"type": "refusal", "refusal": "no"}]}]})"}},
      {"provider_error",
       provider_error,
       {"429\f2.5\f{\"error\": {\"message\": \"slow down\", \"code\": 429}}",
        "503\fWed, 21 Oct 2015 07:28:00 GMT\f<html>down</html>",
        "400\f\f{\"error\": {\"message\": \"max_tokens: 32000 > 8192\", \"param\": \"max_tokens\"}}",
        "400\f\ferror: {\"message\": \"the maximum context length is 4096; stream_options, thinking\"}\n"}},
      {"plain_text",
       plain_text,
       {"Faster.\nsrc/a.c\n<<<<<<< SEARCH\nx = 1;\n=======\nx = 2;\n>>>>>>> REPLACE\n",
        "--- a/a.c\n+++ b/a.c\t2026\n@@ -1 +1 @@\n a\n\n-b\n+c\n\\ No newline\n", "READ a.c:1-20\nGREP: sum\n",
        "In `a.py`:\n```python\nx = 1\n```\n", "```json\n{\"name\": \"read\", \"arguments\": {\"path\": \"a\"}}\n```"}},
      {"edit",
       edit,
       {"int a;\nmax = 1;\nx = 1;\n\fx = 1;\n\fx = 2;\n", "def f():\n    a = 1\n\n    b\n\fa=1\nb\n\fc\n  d\n",
        "a\nb(1);\nc\nd\n\fb(\fe\fc\n"},
       {"max = 1;\n\fx = 1;\n\fx = 2;\n"}},
      {"patch",
       patch,
       {"diff --git a/a.c b/a.c\n--- a/a.c\n+++ b/a.c\n@@ -1,2 +1,2 @@\n /* a\n-b */ c = \"//\"; // d\n+e */ "
        "f('\"');\n",
        "--- a/b.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-x = '#' # y\n"}},
      {"agent_output",
       agent_output,
       {R"({"total_cost_usd": 0.5, "result": "done", "usage": {"input_tokens": 9, "output_tokens": 2}})",
        "{\"item\": {\"type\": \"agent_message\", \"text\": \"a\"}}\n{\"type\": \"turn.completed\", \"usage\": "
        "{\"input_tokens\": 9}}\n{\"type\": \"step_finish\", \"part\": {\"cost\": 1, \"tokens\": {\"input\": 3}}}\n",
        R"({"response": "a", "stats": {"models": {"m": {"tokens": {"prompt": 9, "cached": 2}}}}})",
        "Tokens: 2.4k sent, 213 received. Cost: $0.01 message, $0.03 session.\n"},
       {R"([{"total_cost_usd": 1e308}, {"total_cost_usd": 1e308}])"}},
      {"recording",
       recording,
       {recording_text("label", {{"plan", 1, {.text = "a", .calls = {{"c", "read", R"({"path": "a"})"}}}},
                                 {"write", 1, {.text = "b", .finish = Finish::cut_off}}})}},
      {"mcp",
       mcp,
       {R"({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18"}})",
        R"({"id": "a", "method": "tools/call", "params": {"name": "status", "arguments": {}, "_meta": {"progressToken": 1}}})",
        R"({"id": 2, "method": "tools/list", "params": {"_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28", )"
        R"("io.modelcontextprotocol/clientCapabilities": {}}}})",
        R"({"id": 3, "method": "ping", "x": {"method": "notifications/cancelled", "params": {"requestId": 1}}})"}},
  };
}

}  // namespace arbor::parsers
