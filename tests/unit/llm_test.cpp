#include <gmock/gmock.h>

#include "base/error.h"
#include "llm/cost_budget.h"
#include "llm/http_model.h"
#include "llm/vendors.h"
#include "workload/registry.h"

namespace arbor {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// Gives its responses in turn, and then the last again and again.
class FakeNetwork final : public Network {
 public:
  HttpResponse send(const HttpRequest& request) override {
    requests.push_back(request);
    return responses.at(std::min(requests.size(), responses.size()) - 1);
  }
  void wait(double seconds) override { waits.push_back(seconds); }

  std::vector<HttpResponse> responses;
  std::vector<HttpRequest> requests;
  std::vector<double> waits;
};

struct Client {
  Client(Api api, std::vector<HttpResponse> responses)
      : model({.name = "m", .api = api, .url = "http://server/v1", .key_env = "MY_KEY"},
              std::make_shared<ApiKey>("key"), network, [](const std::string&) {}) {
    network.responses = std::move(responses);
  }

  tl::expected<Message, ModelFailure> ask() {
    auto reply = model.answer(prompt, [&](const Charge& charge) { charges.push_back(charge); });
    if (reply) prompt.messages.insert(prompt.messages.end(), {*reply, {.text = "Go on."}});
    return reply;
  }

  std::string error() {
    try {
      return ask().error().detail;
    } catch (const Error& thrown) {
      return std::string("stops: ") + thrown.what();
    }
  }

  FakeNetwork network;
  HttpModel model;
  Prompt prompt{{{Speaker::system, "Be brief."}, {Speaker::user, "Hello."}}, {}, 32000};
  std::vector<Charge> charges;
};

HttpResponse stream(const Strings& events) {
  return {200, {}, ": comment\r\n\r\ndata: " + join(events, "\r\n\r\ndata: ") + "\r\n\r\n"};
}

HttpResponse says(const std::string& text) {
  return {200, {}, json_text({{"choices", {{{"message", {{"content", text}}}}}}})};
}

TEST(Anthropic, ReplaysThinkingUnchangedAndMarksTheCache) {
  const std::string blocks =
      R"([{"type":"thinking","thinking":"","signature":"s"},{"type":"redacted_thinking","data":"d"},)"
      R"({"type":"tool_use","id":"t","name":"read","input":{"z":1,"a":2}}])";
  Client client(Api::anthropic,
                {{200,
                  {},
                  R"({"content":)" + blocks +
                      R"(,"usage":{"input_tokens":5,"cache_creation_input_tokens":7,"output_tokens":3}})"}});
  EXPECT_EQ(client.ask()->calls.at(0).name, "read");
  EXPECT_EQ(client.charges.at(0).usage.prompt(), 12);
  client.ask();
  const HttpRequest& request = client.network.requests.at(1);
  EXPECT_THAT(request.body, AllOf(HasSubstr(blocks), HasSubstr(R"("Go on.","cache_control")"),
                                  HasSubstr(R"("Be brief.","cache_control")")));
  EXPECT_THAT(join(request.headers, "\n"), AllOf(HasSubstr("x-api-key: key"), Not(HasSubstr("Authorization"))));
}

TEST(Anthropic, ARefusalIsItsOwnOutcome) {
  Client client(Api::anthropic,
                {{200, {}, R"({"content":[],"stop_reason":"refusal","stop_details":{"category":"frontier_llm"}})"}});
  const Message reply = *client.ask();
  EXPECT_EQ(reply.finish, Finish::refused);
  EXPECT_EQ(reply.text, "frontier_llm");
}

TEST(Anthropic, AStreamThatFailsOrBreaksOffIsPaidForAndRetried) {
  const std::string start = R"({"type":"message_start","message":{"usage":{"input_tokens":100}}})";
  Client client(Api::anthropic, {stream({start, R"({"type":"error","error":{"type":"overloaded_error"}})"}),
                                 stream({start}), stream({start, R"({"type":"message_stop"})"})});
  EXPECT_TRUE(client.ask());
  EXPECT_EQ(client.charges.size(), 3);
}

TEST(Chat, TakesTheCallsOfServersThatBendTheFormat) {
  const std::string calls =
      R"({"choices":[{"delta":{"content":null,"tool_calls":[{"function":{"name":"a","arguments":{"x":1}},)"
      R"("extra_content":{"google":{"thought_signature":"sig"}}},{"function":{"name":"b","arguments":"{broken"}}]}}]})";
  Client client(
      Api::chat,
      {stream({calls,
               R"({"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"one "}]}}]})",
               R"({"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"two"}]}}]})",
               R"({"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":2,"cost":0.25}})", "[DONE]"})});
  const Message reply = *client.ask();
  ASSERT_EQ(reply.calls.size(), 2);
  EXPECT_NE(reply.calls[0].id, reply.calls[1].id);
  EXPECT_EQ(bill_for(client.charges.at(0), std::nullopt).dollars(), 0.25);
  client.ask();
  EXPECT_THAT(client.network.requests.at(1).body,
              AllOf(HasSubstr(R"("thought_signature":"sig")"), HasSubstr(R"("arguments":"{\"x\":1}")"),
                    HasSubstr(R"("text":"one two")"), Not(HasSubstr("broken"))));
}

TEST(Chat, ReasoningInTheTextIsNoPartOfTheAnswer) {
  EXPECT_EQ(Client(Api::chat, {says("<think>No.</think>\nYes.")}).ask()->text, "Yes.");
  EXPECT_EQ(Client(Api::chat, {says("No.</think>Yes.")}).ask()->text, "Yes.");
  EXPECT_EQ(Client(Api::chat, {says("<think>No.")}).ask()->finish, Finish::cut_off);
  EXPECT_EQ(Client(Api::chat, {says("Sure.\n<think>No.")}).ask()->finish, Finish::cut_off);
  for (const char* prose : {"It splits at <think> and is slow.", "Both `<think>` and `</think>` are searched for.",
                            "Find `</think>` once."})
    EXPECT_EQ(Client(Api::chat, {says(prose)}).ask()->text, prose);
  const std::string edit = "a.py\n<<<<<<< SEARCH\nsplit('</think>')\nfind('<think>')";
  EXPECT_EQ(Client(Api::chat, {says(edit)}).ask()->text, edit);
}

TEST(Retries, AreBoundedAndWaitAsTheServerAsks) {
  Client client(Api::chat,
                {{429, {{"retry-after", "2.5"}}}, {503, {{"retry-after-ms", "250"}}}, {0, {}, "", "refused"}});
  EXPECT_EQ(client.ask().error().kind, ModelFailure::Kind::unavailable);
  ASSERT_EQ(client.network.waits.size(), 8);
  EXPECT_EQ(client.network.waits[0], 2.5);
  EXPECT_EQ(client.network.waits[1], 0.25);
  EXPECT_THAT(client.network.waits[7], AllOf(testing::Ge(45), testing::Le(60)));
  EXPECT_TRUE(client.charges.empty());
}

TEST(Retries, AreNotMadeWhereTheyCannotHelp) {
  const auto once = [](int status, const std::string& body, std::map<std::string, std::string> headers = {}) {
    Client client(Api::chat, {{status, std::move(headers), body}});
    const std::string error = client.error();
    return client.network.requests.size() == 1 ? error : "retried";
  };
  EXPECT_THAT(once(400, R"([{"error":{"code":400,"message":"API key not valid."}}])"),
              AllOf(HasSubstr("stops"), HasSubstr("MY_KEY")));
  EXPECT_THAT(once(429, R"({"error":{"details":{"error_code":"enforced_spend_limit_reached"}}})"),
              HasSubstr("cannot pay"));
  EXPECT_THAT(once(200, R"({"error":{"code":402,"message":"No credit"}})"), HasSubstr("cannot pay"));
  EXPECT_THAT(once(404, "<html>"), HasSubstr("Check name, api and url"));
  EXPECT_THAT(once(200, "error: {\"type\":\"exceed_context_size_error\",\"message\":\"long\"}\n\n"), HasSubstr("long"));
  EXPECT_THAT(once(500, R"({"object":"error","message":"flat"})", {{"x-should-retry", "false"}}), HasSubstr("flat"));
}

TEST(Workarounds, ARejectedParameterIsDroppedRenamedOrCappedOnce) {
  const auto after = [](Api api, const std::string& error) {
    Client client(api, {{400, {}, R"({"error":)" + error + "}"}});
    EXPECT_EQ(client.ask().error().kind, ModelFailure::Kind::rejected);
    EXPECT_EQ(client.network.requests.size(), 2) << error;
    return client.network.requests.back().body;
  };
  EXPECT_THAT(after(Api::chat, R"({"message":"Unknown field stream_options"})"),
              AllOf(Not(HasSubstr("stream_options")), HasSubstr("stream")));
  EXPECT_THAT(after(Api::chat, R"({"message":"No.","param":"max_tokens"})"),
              HasSubstr(R"("max_completion_tokens":32000)"));
  EXPECT_THAT(after(Api::anthropic, R"({"message":"max_tokens: 32000 > 8192, which is the maximum"})"),
              HasSubstr(R"("max_tokens":8192)"));
  EXPECT_THAT(after(Api::anthropic, R"({"message":"adaptive thinking is not available"})"), Not(HasSubstr("thinking")));
}

TEST(Workarounds, AreNotTakenForAnOverflowOrAFaultInTheConversation) {
  const auto failure = [](Api api, const std::string& message) {
    Client client(api, {{400, {}, json_text({{"error", {{"message", message}}}})}});
    ModelFailure seen = client.ask().error();
    EXPECT_EQ(client.network.requests.size(), 1) << message;
    return seen;
  };
  EXPECT_EQ(
      failure(Api::chat, "'max_tokens' is too large: 32000. The maximum context length is 32768 and you have 5000")
          .context,
      32768);
  EXPECT_EQ(failure(Api::anthropic, "input length and `max_tokens` exceed context limit: 180000 + 32000 > 200000").kind,
            ModelFailure::Kind::overflow);
  EXPECT_EQ(failure(Api::anthropic, "messages.3.content.0: invalid signature in thinking block").kind,
            ModelFailure::Kind::rejected);
  EXPECT_EQ(failure(Api::responses, "max_output_tokens is wrong").kind, ModelFailure::Kind::rejected);
}

TEST(Vendors, ANameIsEnoughAndAnAddressMayBeWrittenAnyWay) {
  const Environment keys{{"OPENAI_API_KEY", "k\n"}, {"GEMINI_API_KEY", "k"}};
  const ModelSpec openai = resolve_model({.name = "gpt-5-2025-08-07"}, keys);
  EXPECT_EQ(openai.api, Api::responses);
  EXPECT_EQ(openai.url, "https://api.openai.com/v1");
  EXPECT_EQ(openai.price->output, 10);
  EXPECT_EQ(resolve_model({.name = "gemini-x"}, keys).url, "https://generativelanguage.googleapis.com/v1beta/openai");
  EXPECT_FALSE(resolve_model({.name = "gpt-5-unheard-of"}, keys).price);
  for (const char* url :
       {"http://h:1", "http://h:1/", "http://h:1/v1/", "http://h:1/v1/chat/completions", "http://h:1/v1/messages"}) {
    for (const Api api : {Api::anthropic, Api::chat})
      EXPECT_EQ(resolve_model({.name = "m", .api = api, .url = url}, {}).url, "http://h:1/v1");
  }
  EXPECT_THROW(resolve_model({.name = "claude-x"}, keys), Error);
  EXPECT_THROW(resolve_model({.name = "mystery"}, keys), Error);
}

TEST(Retries, AreNotMadeForAPolicyInsideAStreamAndWaitAsGeminiAsks) {
  Client refused(Api::responses, {stream({R"({"type":"error","code":"cyber_policy","message":"No."})"})});
  EXPECT_EQ(refused.ask().error().kind, ModelFailure::Kind::refused);
  EXPECT_EQ(refused.network.requests.size(), 1);
  Client busy(Api::chat, {{429, {}, R"([{"error":{"code":429,"message":"Slow.","details":[{"retryDelay":"37s"}]}}])"},
                          says("Yes.")});
  EXPECT_EQ(busy.ask()->text, "Yes.");
  EXPECT_EQ(busy.network.waits, std::vector{37.0});
}

TEST(Chat, ClaudeBehindARouterGetsMarksForItsCache) {
  const Prompt prompt{.messages = {{Speaker::system, "Be brief."}, {Speaker::user, "Hello."}},
                      .caches_for_an_hour = true};
  const Json messages = k_chat.request(prompt, {.name = "anthropic/claude-x"})["messages"];
  for (const Json& message : messages) EXPECT_EQ(message["content"][0]["cache_control"]["ttl"], "1h");
  EXPECT_EQ(k_chat.request(prompt, {.name = "qwen"})["messages"][1]["content"], "Hello.");
}

TEST(Vendors, AListedModelHasItsPricesLimitsAndEfforts) {
  const Environment keys{{"OPENAI_API_KEY", "k"}, {"ANTHROPIC_API_KEY", "k"}};
  const ModelSpec model = resolve_model({.name = "gpt-5.6", .effort = "minimal"}, keys);
  EXPECT_EQ(std::tuple(model.effort, *model.max_tokens), std::tuple("low", 64'000));
  EXPECT_GT(bill_for({{.input = 300'000}}, model.price).known_dollars,
            3.5 * bill_for({{.input = 100'000}}, model.price).known_dollars);
  EXPECT_EQ(resolve_model({.name = "claude-x", .effort = "minimal"}, keys).effort, "low");
}

TEST(Vendors, AnOwnServerGetsResponsesWhereChatCompletionsWouldRefuseTools) {
  EXPECT_EQ(resolve_model({.name = "gpt-6-sol", .url = "http://h:1"}, {}).api, Api::responses);
  EXPECT_EQ(resolve_model({.name = "gpt-6-sol", .url = "http://h:1/v1/chat/completions"}, {}).api, Api::chat);
  EXPECT_EQ(resolve_model({.name = "gpt-oss", .url = "http://h:1"}, {}).api, Api::chat);
  const ModelSpec azure = resolve_model({.name = "mine", .url = "https://r.openai.azure.com/"}, {});
  EXPECT_EQ(std::tuple(*azure.api, azure.url), std::tuple(Api::responses, "https://r.openai.azure.com/openai/v1"));
}

TEST(Vendors, AGatewayGetsItsTokenItsHeadersAndTheKeyThatACommandPrints) {
  const Environment host{{"ANTHROPIC_AUTH_TOKEN", "t"}, {"ANTHROPIC_CUSTOM_HEADERS", "X-A: 1\nX-B: 2"}, {"TEAM", "x"}};
  const auto headers_for = [&](const ModelSpec& wanted) {
    const ModelSpec spec = resolve_model(wanted, host);
    FakeNetwork network;
    network.responses = {{200}};
    HttpModel(spec, std::make_shared<ApiKey>(spec, host), network, {}).try_key();
    return join(network.requests.at(0).headers, "; ");
  };
  EXPECT_THAT(
      headers_for({.name = "claude-x", .headers = {{"X-Team", "a ${TEAM}"}}}),
      testing::AllOf(HasSubstr("Authorization: Bearer t; X-A: 1; X-B: 2; X-Team: a x"), Not(HasSubstr("x-api-key"))));
  EXPECT_THAT(headers_for({.name = "claude-x", .url = "http://h:1", .key_command = "echo k-$TEAM"}),
              testing::AllOf(HasSubstr("Bearer k-x"), Not(HasSubstr("X-A"))));
  EXPECT_THROW(headers_for({.name = "claude-x", .key_command = "false"}), Error);
}

TEST(Vendors, AKeyGoesOnlyToItsOwnVendor) {
  const Environment keys{{"OPENAI_API_KEY", "k"}, {"ANTHROPIC_API_KEY", "k"}};
  for (const char* url : {"http://h:1", "https://api.openai.com.example/v1", "https://api.openai.com:1/v1"})
    EXPECT_EQ(resolve_model({.name = "gpt-5", .url = url}, keys).key_env, "");
  EXPECT_EQ(resolve_model({.name = "m", .url = "https://api.openai.com/v1"}, keys).key_env, "OPENAI_API_KEY");
  const Team team =
      read_spec(
          "[target]\nbench = 'x'\nedit = ['a']\n[model]\nname = 'claude-a'\nkey_env = 'MINE'\n"
          "critic = 'gpt-5'\norchestrator = 'claude-b'\nrace = [{ name = 'gemini-c' }, { api = 'openai' }]",
          {})
          .team;
  EXPECT_EQ(team.orchestrator->key_env, "MINE");
  for (const ModelSpec& model : {*team.critic, team.specialists.at(1), team.specialists.at(2)})
    EXPECT_EQ(model.key_env, "");
}

TEST(CostBudget, SetsAsideNoMoreThanIsLeft) {
  CostBudget cost_budget(1.0, 0.25);
  EXPECT_EQ(*cost_budget.hold(0.1, 0.5), 0.5);
  EXPECT_EQ(*cost_budget.hold(0.1, 5), 0.75);
  cost_budget.pay(0.7);
  EXPECT_FALSE(cost_budget.hold(0.1, 0.1));
  EXPECT_FALSE(bill_for({{.input = 5}}, std::nullopt).dollars());
}

}  // namespace
}  // namespace arbor
