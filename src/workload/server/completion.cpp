#include "workload/server/completion.h"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/quick_json.h"
#include "base/text.h"

namespace arbor {
namespace {

constexpr int k_rivals = 5;  // the most that OpenAI's interface allows

std::string text_in(QuickJson element) {
  return std::string(element.text());
}

// `rivals` is {token: logprob}, or a list of {"token", "logprob"}.
Token token_of(QuickJson text, QuickJson logprob, QuickJson rivals) {
  Token token{text_in(text)};
  std::vector<std::pair<std::string, std::optional<double>>> listed;
  rivals.each_member([&](std::string_view name, QuickJson value) { listed.emplace_back(name, value.number()); });
  for (QuickJson rival : rivals.items()) listed.emplace_back(text_in(rival["token"]), rival["logprob"].number());
  std::optional<double> own = logprob.number();
  for (const auto& [name, value] : listed) {
    if (!own && name == token.text) own = value;
  }
  for (const auto& [name, value] : listed) {
    if (own && value && name != token.text) token.rivals.emplace_back(name, std::exp(std::min(*value - *own, 0.0)));
  }
  return token;
}

// In the form of OpenAI's completions, or of its chat, which llama.cpp uses here too.
std::vector<Token> tokens_of(QuickJson odds, const std::string& text) {
  std::vector<Token> tokens;
  const std::vector<QuickJson> texts = odds["tokens"].items();
  std::vector<QuickJson> logprobs = odds["token_logprobs"].items();
  std::vector<QuickJson> rivals = odds["top_logprobs"].items();
  for (auto* list : {&logprobs, &rivals}) list->resize(texts.size());
  for (size_t i = 0; i < texts.size(); ++i) tokens.push_back(token_of(texts[i], logprobs[i], rivals[i]));
  for (QuickJson entry : odds["tokens"].is_given() ? std::vector<QuickJson>() : odds["content"].items())
    tokens.push_back(token_of(entry["token"], entry["logprob"], entry["top_logprobs"]));
  // A token decoded by itself may lose its space or a part of a character, and a special one is not in the text.
  size_t at = 0;
  for (Token& token : tokens) {
    const size_t gap = std::min(text.find_first_not_of(' ', at), text.size()) - at;
    const bool is_next = text.compare(at, token.text.size(), token.text) == 0;
    const bool lost_its_space = text.compare(at + gap, token.text.size(), token.text) == 0;
    token.text = text.substr(at, &token == &tokens.back() ? text.size()
                                 : is_next                ? token.text.size()
                                 : lost_its_space         ? gap + token.text.size()
                                                          : 0);
    at += token.text.size();
  }
  if (tokens.empty() && !text.empty()) tokens.push_back({text});
  return tokens;
}

}  // namespace

std::string request_body(const Question& question, const std::string& model, bool with_extensions) {
  nlohmann::json body{{"model", model},
                      {"prompt", question.prompt},
                      {"max_tokens", question.tokens},
                      {"temperature", 0},
                      {"stream", question.streams}};
  // A model's own default penalty would make it pass over its likeliest token.
  if (with_extensions) body.update({{"ignore_eos", true}, {"repetition_penalty", 1.0}});
  if (question.streams) body["stream_options"]["include_usage"] = true;
  if (question.wants_odds) body["logprobs"] = k_rivals;
  return body.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

bool CompletionReader::take(std::string_view bytes, double moment) {
  m_moment = moment;
  if ((m_bytes += bytes.size()) > 16'000'000 + 20'000 * static_cast<size_t>(m_asked))
    m_completion.error = "the reply went on far past its length";
  for (size_t end = 0; m_completion.error.empty() && (end = bytes.find('\n')) != std::string_view::npos;) {
    take_line(m_unfinished_line.empty() ? bytes.substr(0, end) : m_unfinished_line.append(bytes.substr(0, end)));
    m_unfinished_line.clear();
    bytes.remove_prefix(end + 1);
  }
  m_unfinished_line += bytes;
  return m_completion.error.empty();
}

void CompletionReader::take_line(std::string_view line) {
  if (line.starts_with("error:")) m_completion.error = excerpt(trim(line.substr(6)), 300);
  if (!line.starts_with("data:")) {
    if (m_completion.chunks.empty() && !line.starts_with(':')) m_not_events += line;
    return;
  }
  const std::string_view data = trim(line.substr(5));
  m_is_over = m_is_over || data == "[DONE]";
  if (data != "[DONE]" && !data.empty()) take_json(data);
}

void CompletionReader::take_json(std::string_view text) {
  const QuickJson reply = parse_quickly(text);
  if (!reply.is_object()) {
    m_completion.error = "it sent something that is not JSON: " + excerpt(text, 100);
    return;
  }
  if (reply["error"].is_given() || text_in(reply["object"]) == "error") {
    const std::string message =
        text_in(reply["error"]["message"]) + text_in(reply["error"]) + text_in(reply["message"]);
    m_completion.error = excerpt(message.empty() ? text : message, 300);
    return;
  }
  const auto count_of_usage = [&](const char* key) -> std::optional<int64_t> {
    const auto count = reply["usage"][key].number();
    return count ? std::optional(static_cast<int64_t>(std::clamp(*count, 0.0, 1e12))) : std::nullopt;
  };
  if (const auto count = count_of_usage("completion_tokens")) m_usage = count;
  m_completion.input_tokens = count_of_usage("prompt_tokens").value_or(m_completion.input_tokens);
  const QuickJson choice = reply["choices"].first();
  if (!choice.is_given()) return;
  const std::string piece = text_in(choice["text"]);
  m_completion.chunks.push_back({m_completion.text.append(piece).size(), m_moment});
  m_chunks_with_text += piece.empty() ? 0 : 1;
  m_is_over = m_is_over || choice["finish_reason"].is_given();
  if (m_wants_odds) std::ranges::move(tokens_of(choice["logprobs"], piece), std::back_inserter(m_completion.tokens));
}

Completion CompletionReader::finish(long status, const std::string& fault) {
  std::string& error = m_completion.error;
  if (error.empty() && fault.empty()) take_line(m_unfinished_line);
  if (error.empty() && m_completion.chunks.empty() && trim(m_not_events).starts_with('{')) take_json(m_not_events);
  m_completion.output_tokens = std::min(m_usage.value_or(m_chunks_with_text), m_asked);
  if (status != 200 && status != 0) {
    error = fmt::format("HTTP {}: {}", status, error.empty() ? excerpt(m_not_events) : error);
  } else if (error.empty() && !fault.empty()) {
    error = "the connection failed: " + fault;
  } else if (error.empty() && m_completion.chunks.empty()) {
    error = "the reply held no tokens";
  } else if (error.empty() && !m_is_over && m_completion.output_tokens < m_asked) {
    error = "the stream broke off";
  }
  return std::move(m_completion);
}

}  // namespace arbor
