#include "llm/http_model.h"

#include <algorithm>
#include <random>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/secrets.h"
#include "base/units.h"

namespace arbor {
namespace {

// Takes reasoning that came as text out of the answer. Where it never ends, there is no answer.
void drop_reasoning(Message& message) {
  std::string& text = message.text;
  for (const std::string tag : {"think>", "thinking>", "reasoning>"}) {
    // In an edit, a tag is just text.
    const size_t code = std::min(text.find("<<<<<"), text.find("```"));
    const size_t start = text.find("<" + tag);
    const size_t end = text.find("</" + tag);
    // So it is in the middle of a sentence.
    const bool opens = start < code && trim(text.substr(0, start).substr(text.rfind('\n', start) + 1)).empty();
    if ((start < std::min(code, end) && !opens) ||
        (!opens && end != std::string::npos && end > 0 && contains("` \"'", {&text[end - 1], 1})))
      continue;
    if (opens && end == std::string::npos && message.calls.empty()) message.finish = Finish::cut_off;
    // Some templates put the opening tag in the prompt.
    const bool closes =
        end != std::string::npos && (opens || (tag == "think>" && (end < code || text[end - 1] == '\n')));
    if (closes) text = trim(text.substr(end + tag.size() + 2));
  }
  // Vendors reject half a reply when it is sent back.
  if (message.finish == Finish::cut_off)
    message = {.speaker = Speaker::model, .text = "[This reply was cut off.]", .finish = Finish::cut_off};
}

// A server that does not count, or a reply that broke off, has still used tokens.
Charge charge_for(const Received& received, const Prompt& prompt) {
  Charge charge = received.charge.value_or(Charge{{.input = tokens_in(prompt)}});
  if (!received.charge || !received.is_whole)
    charge.usage.output = std::max(charge.usage.output, tokens_in({{received.message}}));
  charge.is_partial = !received.is_whole;
  return charge;
}

}  // namespace

HttpModel::HttpModel(ModelSpec spec, std::shared_ptr<ApiKey> key, Network& network,
                     std::function<void(const std::string&)> note)
    : m_spec(std::move(spec)),
      m_key(std::move(key)),
      m_dialect(dialect_of(*m_spec.api)),
      m_network(network),
      m_note(std::move(note)) {}

HttpRequest HttpModel::request_for(const std::string& path, const std::string& body) const {
  const size_t query = std::min(m_spec.url.find('?'), m_spec.url.size());
  const std::string key = m_key->get();
  HttpRequest request{m_spec.url.substr(0, query) + path + m_spec.url.substr(query),
                      m_dialect.headers(m_spec.key_is_token ? "" : key), for_outsiders(body), m_spec.timeout};
  if (m_spec.key_is_token) request.headers.push_back(bearer(key).at(0));
  for (const auto& [name, value] : m_spec.headers) {
    std::erase_if(request.headers,
                  [&, &own = name](const std::string& header) { return lower(header).starts_with(lower(own) + ":"); });
    request.headers.push_back(fmt::format("{}: {}", name, value));
  }
  request.headers.emplace_back("Content-Type: application/json");
  return request;
}

void HttpModel::try_key() const {
  HttpRequest request = request_for("/models", "");
  request.silence = 3;
  const HttpResponse response = m_network.send(request);
  // A key may be barred from the list and still be good for answers.
  const bool lacks_scope = contains(response.body, "scope");
  if (response.status == 401 && !lacks_scope)
    std::ignore = failure_for(*trouble_in(response, events_in(response.body)));
}

Json HttpModel::body_for(const Prompt& prompt) {
  Json body = m_dialect.request(prompt, m_spec);
  const std::lock_guard lock(m_mutex);
  for (const Workaround& workaround : m_workarounds) workaround.apply(body);
  return body;
}

bool HttpModel::works_round(const Trouble& trouble, const Json& body, std::vector<Workaround>& tried) {
  const auto workaround = trouble.kind == Trouble::Kind::bad_request ? workaround_for(trouble, body) : std::nullopt;
  if (!workaround) return false;
  if (std::ranges::find(tried, workaround->parameter, &Workaround::parameter) != tried.end()) return false;
  tried.push_back(*workaround);
  const std::lock_guard lock(m_mutex);
  if (std::ranges::find(m_workarounds, *workaround) != m_workarounds.end()) return true;  // another thread was first
  m_workarounds.push_back(*workaround);
  m_note(fmt::format("{} rejects a parameter, so from now on {}", m_spec.name, workaround->text()));
  return true;
}

ModelFailure HttpModel::failure_for(const Trouble& trouble) const {
  const std::string key = m_key->get();
  const std::string source = m_spec.key_command.empty() ? m_spec.key_env : "what key_command prints";
  switch (trouble.kind) {
    case Trouble::Kind::bad_key:
      if (key.empty())
        throw Error(Fault::usage, "{} wants a key ({}). Name the variable that holds it in key_env under [model]",
                    m_spec.url, trouble.message);
      throw Error(Fault::usage, "{} refused the key in {} ({}). Put a key there that may use {}", m_spec.url, source,
                  replace_all(trouble.message, key, "[secret]"), m_spec.name);
    case Trouble::Kind::no_credit:
      throw Error(Fault::usage,
                  "the account of the key in {} cannot pay for {} ({}). Add credit, and `arbor run` goes on", source,
                  m_spec.name, trouble.message);
    case Trouble::Kind::not_found:
      throw Error(Fault::usage, "{}{} does not serve {} ({}). Check name, api and url under [model]", m_spec.url,
                  m_dialect.path, m_spec.name, trouble.message);
    case Trouble::Kind::overflow:
      return {ModelFailure::Kind::overflow, trouble.message, trouble.context};
    case Trouble::Kind::no_tools:
      return {ModelFailure::Kind::no_tools, trouble.message};
    case Trouble::Kind::policy:
      return {ModelFailure::Kind::refused, "the provider's policy refused the request: " + trouble.message};
    case Trouble::Kind::bad_request:
      return {ModelFailure::Kind::rejected, trouble.message};
    default:
      return {ModelFailure::Kind::unavailable,
              fmt::format("{} at {} does not answer ({})", m_spec.name, m_spec.url, trouble.message)};
  }
}

tl::expected<Message, ModelFailure> HttpModel::answer(const Prompt& prompt,
                                                      const std::function<void(const Charge&)>& charge) {
  std::vector<Workaround> tried;
  for (int failures = 0;;) {
    stop_if_interrupted();
    const Json body = body_for(prompt);
    const HttpResponse response = m_network.send(request_for(m_dialect.path, json_text(body)));
    const std::vector<Json> events = events_in(response.body);
    Received received = m_dialect.read(events);
    auto trouble = trouble_in(response, events);
    if (received.charge || (!trouble && (!events.empty() || !response.fault.empty())))
      charge(charge_for(received, prompt));
    if (!trouble && received.is_whole) {
      drop_reasoning(received.message);
      return received.message;
    }
    stop_if_interrupted();
    if (!trouble)
      trouble = {.message = !response.fault.empty() ? response.fault
                            : events.empty()        ? "the reply is not this API's: " + excerpt(response.body, 80)
                                                    : "the reply broke off"};
    if (works_round(*trouble, body, tried)) continue;
    if (trouble->kind != Trouble::Kind::passing || ++failures > m_spec.retries)
      return tl::unexpected(failure_for(*trouble));
    if (!prompt.may_retry())
      return tl::unexpected(ModelFailure{ModelFailure::Kind::out_of_money, "the budget cannot pay for a retry"});
    std::random_device random;
    const double seconds = wait_after(failures, *trouble, std::generate_canonical<double, 16>(random));
    m_note(fmt::format("{}: {}. Retry {} of {} in {}", m_spec.name, trouble->message, failures, m_spec.retries,
                       format_duration(seconds)));
    m_network.wait(seconds);
  }
}

}  // namespace arbor
