#pragma once

#include "campaign/best_branch.h"
#include "campaign/campaign.h"
#include "campaign/campaign_knowledge.h"
#include "campaign/configuration.h"
#include "exec/lock.h"

namespace arbor {

// One process's hold on a stored campaign, from taking the lock to letting it go. It owns what a Campaign works with.
class Session {
 public:
  // The references must outlive it.
  Session(Lock lock, const Project& project, const Configuration& configuration, bool fresh, Observer& observer);

  // Prepares the campaign, runs `work`, and records how it ended. If `work` returns no Stop, the campaign's stands.
  void perform(bool budgeted, const std::function<std::optional<Stop>()>& work);
  // Call inside perform(). Searches with every proposer until something stops it, and then proves the result.
  Stop search_and_prove(const ModelPool& models, uint64_t seed);

  [[nodiscard]] Campaign& campaign() { return m_campaign; }

 private:
  void tell_what_the_budget_buys();
  void enrol() { m_knowledge.enrol(m_executor->evaluator().original().version.build->compilation.toolchains); }

  Lock m_lock;
  const Project& m_project;
  const Configuration& m_configuration;
  SteadyClock m_clock;
  CampaignState m_state;
  std::unique_ptr<Executor> m_executor;
  GitSources m_sources;
  Campaign m_campaign;
  BestBranch m_branch;
  CampaignKnowledge m_knowledge;
};

}  // namespace arbor
