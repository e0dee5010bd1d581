#include "propose/agent/conversation.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/secrets.h"
#include "propose/agent/plain_text.h"
#include "propose/agent/prompts.h"

namespace arbor {
namespace {

constexpr int k_most_strikes = 3;  // replies in a row that lead nowhere
constexpr size_t k_most_calls = 40;
constexpr int64_t k_shortest_reply = 1000;  // in tokens: less is not worth asking for

bool edits(const ToolCall& call) {
  return is_among(call.name, {"edit", "write", "generate", "reapply"});
}

}  // namespace

std::string subject_of(const Task& task) {
  return fmt::format("{}: {}{}", name_of(task.duty), task.mandate.title,
                     task.mandate.attempt > 1 ? fmt::format(" (attempt {})", task.mandate.attempt) : "");
}

Conversation::Conversation(const ModelTask& model_task, Script script)
    : m_model_task(model_task),
      m_script(std::move(script)),
      m_messages(model_task.store.messages(model_task.task.id)) {}

void Conversation::append(Message message) {
  m_model_task.store.save(m_model_task.task.id, m_messages.size(), message);
  m_messages.push_back(std::move(message));
}

tl::expected<Message, ModelFailure> Conversation::ask() {
  ModelClient& client = m_model_task.client;
  constexpr double k_usual_cache_seconds = 270;
  const double now = SteadyClock().now();
  if (now - m_asked_at.value_or(now) > k_usual_cache_seconds && contains(client.spec.name, "claude"))
    client.has_slow_turns = true;
  m_asked_at = now;
  Prompt prompt{.messages = m_messages,
                .tools = m_uses_tools ? tools_named(m_script.tools) : std::vector<Tool>(),
                .subject = subject_of(m_model_task.task),
                .caches_for_an_hour = client.has_slow_turns};
  const int64_t tokens = tokens_in(prompt);
  prompt.max_tokens = client.longest_reply(tokens);
  std::optional<Price> listed = client.spec.price;
  if (listed && prompt.caches_for_an_hour) listed->cache_write = 2 * listed->input;
  const Price price = listed.value_or(Price{}).for_prompt(tokens);
  const double to_read = static_cast<double>(tokens) * std::max(price.input, price.cache_write) / 1e6;
  // A provider that has charged more than such a guess is believed.
  const auto at_most = [&](int64_t written) {
    return std::max(to_read + static_cast<double>(written) * price.output / 1e6, client.dearest.load());
  };
  const CostBudget::Hold hold =
      m_model_task.cost_budget.hold(at_most(std::min(k_shortest_reply, prompt.max_tokens)), at_most(prompt.max_tokens));
  if (!hold)
    return tl::unexpected(ModelFailure{ModelFailure::Kind::out_of_money, "the budget cannot pay for another request"});
  if (price.output > 0)
    prompt.max_tokens = std::min<int64_t>(prompt.max_tokens, std::llround((*hold - to_read) * 1e6 / price.output));
  int charges = 0;
  prompt.may_retry = [&] { return charges == 0 || m_model_task.cost_budget.covers_holds(); };
  auto reply = client.model->answer(prompt, [&](const Charge& charge) {
    Bill bill = bill_for(charge, listed);
    if (charge.is_partial && m_model_task.cost_budget.has_budget())
      bill.feared_dollars = std::max(*hold - bill.known_dollars, 0.0);
    ++charges;
    m_model_task.cost_budget.pay(bill.known_dollars + bill.feared_dollars);
    m_model_task.store.charge(m_model_task.task, bill);
    if (charge.usage.prompt() > tokens || charge.usage.output > prompt.max_tokens || charge.dollars)
      client.dearest = std::max(client.dearest.load(), bill.known_dollars);
  });
  if (reply) {
    reply->prompt = digest_of(m_messages);
    client.largest_answered = std::max(client.largest_answered.load(), tokens);
  } else if (reply.error().kind == ModelFailure::Kind::overflow &&
             reply.error().context.value_or(INT64_MAX) < client.context) {
    client.context = *reply.error().context;
  } else if (reply.error().kind == ModelFailure::Kind::overflow && tokens > client.largest_answered) {
    client.context = std::min(client.context.load(), tokens) * 2 / 3;  // a smaller one failed for its neighbours
  }
  return reply;
}

std::vector<ToolCall> Conversation::calls_of(const Message& reply) const {
  if (reply.finish != Finish::complete) return {};
  if (!reply.calls.empty()) return reply.calls;
  const std::string& last = m_script.tools.back();
  std::vector<ToolCall> calls = calls_in_text(reply.text, last == "submit" ? "" : last);
  std::erase_if(calls, [&](const ToolCall& call) { return !is_among(call.name, m_script.tools); });
  if (!calls.empty()) return calls;
  calls = rewrite_in_text(reply.text);
  if (calls.empty() || m_script.takes_rewrites || m_script.is_whole_file(parse_json(calls[0].arguments))) return calls;
  return {};
}

// After a kill, only the edits have to be made again.
void Conversation::restore(const Message& reply) {
  std::vector<ToolCall> calls = calls_of(reply);
  calls.resize(std::min(calls.size(), k_most_calls));
  for (const ToolCall& call : calls) {
    edits(call) ? void(carry_out(call, false)) : m_script.recall(call.name);
  }
}

ToolText Conversation::carry_out(const ToolCall& call, bool follows_error) {
  if (!is_among(call.name, m_script.tools))
    return tl::unexpected(
        fmt::format("There is no tool {}. The tools are {}.", excerpt(call.name), join(m_script.tools, ", ")));
  const Json arguments = trim(call.arguments).empty() ? Json::object() : parse_json(call.arguments);
  if (!arguments.is_object()) return tl::unexpected<std::string>("The arguments are not one JSON object.");
  if (follows_error && !edits(call) && !is_among(call.name, {"read", "search", "lookup"}))
    return tl::unexpected<std::string>("Not run, as an edit or a check before it failed.");
  return m_script.use(call.name, arguments);
}

std::optional<Message> Conversation::respond(const Message& reply, int64_t turns_left) {
  std::vector<ToolCall> calls = calls_of(reply);
  const bool is_cut_off = reply.finish == Finish::cut_off;
  if (calls.empty() && !is_cut_off && m_script.has_result())
    calls.push_back({.name = m_script.tools.back(), .arguments = json_text({{"summary", excerpt(reply.text, 600)}})});
  Message response;
  bool is_headway = false;
  bool follows_error = false;
  for (size_t i = 0; i < calls.size(); ++i) {
    const ToolCall& call = calls[i];
    const std::string key = call.name + call.arguments;
    const bool is_repeat = m_failed_calls.contains(key);
    const ToolText result =
        i >= k_most_calls ? tl::unexpected<std::string>("Not run: that is too many calls for one turn.")
        : is_repeat
            ? tl::unexpected<std::string>("You have made this very call before, and it failed. Do something else.")
            : carry_out(call, follows_error);
    if (result && call.name == m_script.tools.back()) return std::nullopt;
    if (result && edits(call)) m_failed_calls.clear();
    if (!result && !follows_error) m_failed_calls.insert(key);
    is_headway = is_headway || (!is_repeat && is_among(call.name, m_script.tools) && (result || !follows_error));
    follows_error = follows_error || (!result && (edits(call) || call.name == "build" || call.name == "check"));
    const std::string text =
        redacted(clipped(result ? *result : result.error(), m_model_task.client.brief_bytes() / 2));
    if (reply.calls.empty()) response.text += fmt::format("{}{}: {}\n\n", call.name, result ? "" : " failed", text);
    if (!reply.calls.empty()) response.results.push_back({call.id, text, !result});
  }
  m_strikes = is_headway ? 0 : m_strikes + 1;
  if (is_cut_off)
    response.text += "Your reply was cut off, and none of it was used. Think less at once, and make smaller edits.\n";
  if (calls.empty() && !is_cut_off)
    response.text += prompt_text(m_script.takes_rewrites             ? "expansion-answer"
                                 : m_uses_tools                      ? "no-call"
                                 : m_script.tools.back() == "submit" ? "plain-edits"
                                                                     : "plain-answer");
  if (turns_left <= 3)
    response.text +=
        fmt::format("You have {} left. Call {} by then.\n", count_of(turns_left, "turn"), m_script.tools.back());
  return response;
}

std::optional<ModelFailure> Conversation::run() {
  const bool writes = m_script.tools.back() == "submit";
  const std::string plain = m_script.takes_rewrites ? prompt_text("plain-expansion")
                            : writes                ? prompt_text("plain-edits")
                                     : prompt_text("plain-answer") + tools_named({m_script.tools.back()})[0].parameters;
  // One that began in plain text goes on so.
  m_uses_tools = m_model_task.client.uses_tools && (m_messages.empty() || !m_messages[0].text.ends_with(plain));
  if (!m_uses_tools) m_script.system += plain;
  if (m_messages.empty()) append({Speaker::system, m_script.system});
  if (m_messages.size() == 1) append({Speaker::user, m_script.brief});
  for (int64_t turn = 1; turn <= m_script.turns; ++turn) {
    const auto place = static_cast<size_t>(2 * turn);
    if (m_messages.size() > place + 1) {
      restore(m_messages[place]);
      continue;
    }
    if (m_messages.size() == place) {
      auto reply = ask();
      if (!reply) return reply.error();
      append(std::move(*reply));
    }
    if (m_messages[place].finish == Finish::refused)
      return ModelFailure{
          ModelFailure::Kind::refused,
          "the model refused: " + (trim(m_messages[place].text).empty() ? "its provider's filter stopped the reply"
                                                                        : excerpt(m_messages[place].text))};
    const auto response = respond(m_messages[place], m_script.turns - turn);
    if (!response) return std::nullopt;
    if (m_strikes >= k_most_strikes)
      return ModelFailure{ModelFailure::Kind::unusable, fmt::format("{} replies in a row were of no use", m_strikes)};
    if (turn < m_script.turns) append(*response);
  }
  return ModelFailure{ModelFailure::Kind::unusable,
                      fmt::format("it was not done after {}", count_of(m_script.turns, "turn"))};
}

}  // namespace arbor
