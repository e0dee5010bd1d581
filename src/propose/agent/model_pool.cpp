#include "propose/agent/model_pool.h"

#include <re2/re2.h>

#include <set>

#include "base/error.h"
#include "base/secrets.h"
#include "llm/http_model.h"
#include "llm/recording.h"
#include "llm/vendors.h"

namespace arbor {

ModelPool::ModelPool(const Team& team, bool has_cost_budget, const Environment& environment, Network& network,
                     const std::function<void(const std::string&)>& note)
    : m_is_replay(!team.replay.empty()) {
  const auto recorded = m_is_replay ? std::make_shared<RecordedModel>(team.replay) : nullptr;
  if (recorded)
    note(fmt::format("The model's replies are recorded ({}). The measurements are live.", recorded->label()));
  if (recorded) m_subjects = recorded->subjects();
  std::set<std::pair<std::string, std::string>> tried;
  const auto hire = [&](const ModelSpec& wanted) {
    ModelSpec spec = recorded ? ModelSpec{.name = "recorded", .price = Price{}} : resolve_model(wanted, environment);
    if (has_cost_budget && !spec.price) {
      throw Error(Fault::usage,
                  "the price of {} is unknown, so cost under [budget] cannot be held. Under [model], give the dollars "
                  "for a million "
                  "tokens: price = {{ input = 3, output = 15 }}, or price = 0",
                  spec.name);
    }
    // Roles with one model share what is learnt of it.
    for (const auto& client : m_clients) {
      if (client->spec == spec) return client.get();
    }
    std::shared_ptr<Model> model = recorded;
    if (!recorded) {
      const auto key = std::make_shared<ApiKey>(spec, environment);
      const auto remote = std::make_shared<HttpModel>(spec, key, network, note);
      if (!key->get().empty() && tried.emplace(spec.url, key->get()).second) remote->try_key();
      model = remote;
    }
    return m_clients.emplace_back(new ModelClient{std::move(spec), model}).get();
  };
  if (!team.writes_code()) return;
  if (team.orchestrator) m_orchestrator = hire(*team.orchestrator);
  if (team.critic) m_critic = hire(*team.critic);
  for (const ModelSpec& spec : team.specialists) m_specialists.push_back(hire(spec));
}

ModelClient* ModelPool::client_for(Duty duty, int seat) const {
  if (duty != Duty::write) return duty == Duty::plan ? m_orchestrator : m_critic;
  return m_specialists.empty() ? nullptr : m_specialists[static_cast<size_t>(seat) % m_specialists.size()];
}

Strings guard_keys(const Team& team, const Environment& environment) {
  Strings variables = usual_key_variables();
  for (const auto& model : {team.orchestrator, team.critic}) variables.push_back(model ? model->key_env : "");
  for (const ModelSpec& model : team.specialists) variables.push_back(model.key_env);
  for (const auto& [name, value] : environment) {
    // An agent may get any of them.
    const bool looks_like_one =
        team.agent && RE2::PartialMatch(name, "(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD)$") && !value.starts_with('/');
    if (looks_like_one || is_among(name, variables)) keep_secret(std::string(trim(value)));
  }
  return team.writes_code() ? variables : Strings();
}

}  // namespace arbor
