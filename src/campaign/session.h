#pragma once

#include "campaign/campaign.h"
#include "campaign/campaign_knowledge.h"
#include "campaign/configuration.h"
#include "exec/lock.h"

namespace arbor {

// One process's hold on a campaign, from taking the lock to letting it go.
class Session {
 public:
  // The references must outlive it.
  Session(Lock lock, const Project& project, const Configuration& configuration, bool fresh, Observer& observer);

  // Prepares the workbench, runs `work`, and records how it ended. If `work` returns no Stop, the campaign's stands.
  void perform(bool budgeted, const std::function<std::optional<Stop>()>& work);

  // Tries what a user asked for. No budget binds it. Throws a usage Error for a request that makes no sense.
  NodeId serve(const Request& request);
  // Serves what other processes have asked for. An order to stop stays there, and holds back all but other orders.
  void serve_inbox(bool only_orders = false);

  [[nodiscard]] CampaignState& state() { return m_state; }
  [[nodiscard]] Campaign& bench() { return m_bench; }
  [[nodiscard]] CampaignKnowledge& memory() { return m_memory; }
  [[nodiscard]] const Project& project() const { return m_project; }
  [[nodiscard]] const Spec& spec() const { return m_configuration.spec; }

 private:
  [[nodiscard]] std::string patch_from(const fs::path& folder) const;
  Reply reply_to(const Request& request);

  Lock m_lock;
  const Project& m_project;
  const Configuration& m_configuration;
  SteadyClock m_clock;
  CampaignState m_state;
  Campaign m_bench;
  CampaignKnowledge m_memory;
};

// Throws a usage Error if a patch holds a key, which cannot be stored.
void refuse_secrets(const Strings& patches);

}  // namespace arbor
