#pragma once

#include <atomic>
#include <memory>

#include "config/team.h"
#include "llm/http.h"
#include "llm/model.h"
#include "store/candidate.h"

namespace arbor {

// One model, and what has been learnt of its limits. Threads may share it.
struct ModelClient {
  ModelSpec spec;
  std::shared_ptr<Model> model;
  std::atomic<bool> uses_tools = spec.tools;
  std::atomic<int64_t> context = spec.context;
  std::atomic<int64_t> largest_answered = 0;  // prompt, as tokens_in() counts
  std::atomic<double> dearest = 0;            // request so far, in dollars
  std::atomic<bool> has_slow_turns = false;   // some were further apart than the usual prompt cache lasts

  // For a prompt of so many tokens.
  [[nodiscard]] int64_t longest_reply(int64_t prompt) const {
    const int64_t quarter = context / 4;
    return spec.max_tokens ? std::min(*spec.max_tokens, std::max(context - prompt, quarter))
                           : std::min<int64_t>(32'000, quarter);
  }
  // For a brief, which leaves room for the work that follows it.
  [[nodiscard]] size_t brief_bytes() const { return static_cast<size_t>(std::min<int64_t>(context, 64'000)); }
};

// The models of a team, by role.
class ModelPool {
 public:
  // Reads the keys from `environment`. Throws a usage Error for a missing or refused one, and for a budget in dollars
  // that an unknown price would make a fiction. `network` must outlive it.
  ModelPool(const Team& team, bool has_cost_budget, const Environment& environment, Network& network,
            const std::function<void(const std::string&)>& note);

  // Null where that duty is left to rules, or to an outside agent.
  [[nodiscard]] ModelClient* client_for(Duty duty, int seat = 0) const;
  [[nodiscard]] int racers() const { return static_cast<int>(m_specialists.size()); }
  [[nodiscard]] bool is_replay() const { return m_is_replay; }
  // Of a replay.
  [[nodiscard]] const Strings& recorded_subjects() const { return m_subjects; }

 private:
  std::vector<std::unique_ptr<ModelClient>> m_clients;
  ModelClient* m_orchestrator = nullptr;
  ModelClient* m_critic = nullptr;
  std::vector<ModelClient*> m_specialists;
  bool m_is_replay;
  Strings m_subjects;
};

// Makes secrets of the keys in `environment`, and returns the variables that hold those of models.
Strings guard_keys(const Team& team, const Environment& environment);

}  // namespace arbor
