#include "llm/trouble.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>

namespace arbor {
namespace {

// The error object of an event, in any vendor's wrapping; null if it is none.
const Json& error_in(const Json& event) {
  if (!field(event, "error").is_null()) return event["error"];
  if (text_field(event, "object") == "error" || text_field(event, "type") == "error") return event;
  return field(field(event, "response"), "error");
}

std::optional<double> wait_asked(const HttpResponse& response) {
  const auto header = [&](const char* name) {
    return response.headers.contains(name) ? response.headers.at(name) : "";
  };
  double number = 0;
  if (RE2::FullMatch(header("retry-after-ms"), R"(([\d.]+))", &number)) return number / 1000;
  if (RE2::FullMatch(header("retry-after"), R"(([\d.]+))", &number)) return number;
  const double seconds = seconds_until(header("retry-after"));
  return seconds >= 0 ? std::optional(seconds) : std::nullopt;
}

Trouble::Kind kind_of(int status, const std::string& text) {
  using enum Trouble::Kind;
  const auto says = [&](const char* pattern) { return RE2::PartialMatch(text, fmt::format("(?is){}", pattern)); };
  if (status == 402 || says("insufficient_quota|credit.balance|spend.limit|usage.limit|billing_error"))
    return no_credit;
  if (status != 429 &&
      says("content.(policy|filter|management)|cyber_policy|invalid_prompt|policy.violation|usage polic|"
           "safety system|(was|been) flagged|PROHIBITED_CONTENT"))
    return policy;
  if (status == 401 || status == 403 || says("authentication_error|invalid_api_key|API key not valid|API_KEY_INVALID"))
    return bad_key;
  if (status == 413 ||
      says("context_length_exceeded|exceed context limit|maximum context length|exceeds? the (available "
           ")?context|exceed_context_size|"
           "prompt (is )?too long|input token count.*exceeds|longer than the model's context|context size has been "
           "exceeded"))
    return overflow;
  if (status != 429 &&
      says("(not|n't) support.{0,20}(tool|function)|(tools?|function).{0,40}(not supported|unsupported|requires? --)|"
           R"-(support tool use|"param":"(tools|tool_choice)"|failed to parse tool call)-"))
    return no_tools;
  if (status == 404 || status == 405 || (status >= 300 && status < 400) || says("model_not_found")) return not_found;
  if (status == 0 && says("invalid_request_error")) return bad_request;  // inside a stream
  return status >= 400 && status < 500 && status != 408 && status != 409 && status != 429 ? bad_request : passing;
}

void erase_everywhere(Json& value, const std::string& name) {
  if (value.is_object()) value.erase(name);
  if (!value.is_structured()) return;
  for (Json& part : value) erase_everywhere(part, name);
}

}  // namespace

std::optional<Trouble> trouble_in(const HttpResponse& response, const std::vector<Json>& events) {
  const auto failed = std::ranges::find_if(events, [](const Json& event) { return !error_in(event).is_null(); });
  if (failed == events.end() && response.status / 100 == 2) return std::nullopt;
  if (response.status == 0) return Trouble{.message = response.fault};
  const Json error = failed == events.end() ? Json(response.body.substr(0, 2000)) : error_in(*failed);
  const int status = response.status / 100 == 2 ? static_cast<int>(count_field(error, "code") % 1000) : response.status;
  const std::string message = error.is_string()           ? error.get<std::string>()
                              : error.contains("message") ? text_field(error, "message")
                                                          : json_text(error);
  Trouble trouble{kind_of(status, json_text(error)), fmt::format("HTTP {}: {}", response.status, excerpt(message, 400)),
                  text_field(error, "param"), wait_asked(response)};
  if (int64_t size = 0; RE2::PartialMatch(json_text(error), R"((?:"n_ctx":|context length is |\d > )(\d{3,9}))", &size))
    trouble.context = size;
  if (double seconds = 0;
      !trouble.wait && RE2::PartialMatch(json_text(error), R"re("retryDelay":"([\d.]+)s")re", &seconds))
    trouble.wait = seconds;
  const auto advice = response.headers.find("x-should-retry");
  if (advice != response.headers.end() &&
      (trouble.kind == Trouble::Kind::passing || trouble.kind == Trouble::Kind::bad_request))
    trouble.kind = advice->second == "true" ? Trouble::Kind::passing : Trouble::Kind::bad_request;
  return trouble;
}

void Workaround::apply(Json& body) const {
  if (parameter == "cache_control") erase_everywhere(body, parameter);
  if (parameter == "stream") body.erase("stream_options");
  if (parameter.starts_with("reasoning") && body.contains("messages")) erase_everywhere(body["messages"], parameter);
  if (!body.contains(parameter)) return;
  const Json value = body[parameter];
  body.erase(parameter);
  if (cap) body[parameter] = std::min(*cap, value.get<int64_t>());
  if (!new_name.empty()) body[new_name] = value;
}

std::string Workaround::text() const {
  return cap                ? fmt::format("{} is at most {}", parameter, *cap)
         : new_name.empty() ? parameter + " is left out"
                            : fmt::format("{} is called {}", parameter, new_name);
}

std::optional<Workaround> workaround_for(const Trouble& trouble, const Json& body) {
  const auto is_named = [&](const std::string& name) {
    return RE2::PartialMatch(trouble.parameter.empty() ? trouble.message : trouble.parameter,
                             fmt::format(R"(\b{}\b)", name));
  };
  for (const std::string name : {"max_tokens", "max_completion_tokens", "max_output_tokens"}) {
    if (!body.contains(name) || !is_named(name)) continue;
    // Too large a value is named with the largest that is allowed.
    std::optional<int64_t> cap;
    re2::StringPiece rest(trouble.message);
    for (int64_t number = 0; RE2::FindAndConsume(&rest, R"(\b(\d{4,9})\b)", &number);) {
      if (number < count_field(body, name.c_str())) cap = std::max(cap.value_or(0), number);
    }
    if (cap) return Workaround{.parameter = name, .cap = cap};
    // Only Chat Completions has two names for it, and without it nothing bounds the cost.
    if (body.contains("system") || body.contains("input")) return std::nullopt;
    return Workaround{name, name == "max_tokens" ? "max_completion_tokens" : "max_tokens"};
  }
  // A fault in the conversation is not one of a parameter that it happens to name.
  if (RE2::PartialMatch(trouble.message, R"(messages\.\d+\.content|input\[\d|Item 'rs_)") && !is_named("cache_control"))
    return std::nullopt;
  const std::string sent = json_text(body);
  for (const std::string name :
       {"stream_options", "reasoning_effort", "reasoning_content", "prompt_cache_key", "cache_control", "output_config",
        "thinking", "reasoning", "include", "store", "stream"}) {
    const bool is_meant = is_named(name) || (name == "output_config" && is_named("effort")) ||
                          (name == "include" && contains(lower(trouble.message), "encrypted"));
    if (is_meant && contains(sent, fmt::format(R"("{}":)", name))) return Workaround{name};
  }
  return std::nullopt;
}

double wait_after(int failures, const Trouble& trouble, double jitter) {
  const double usual = std::min(0.5 * std::pow(2, failures - 1), 60.0) * (1 - jitter / 4);
  return trouble.wait ? std::clamp(*trouble.wait, 0.05, 300.0) : usual;
}

}  // namespace arbor
