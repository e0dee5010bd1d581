#pragma once

#include <nlohmann/json_fwd.hpp>

#include "campaign/project.h"
#include "executor/slurm/slurm.h"
#include "state/campaign_state.h"

namespace arbor {

// A node of the cluster that the campaign has to itself, for what it does one step at a time: the baseline, profiles,
// specialists' experiments, `try` and the closing proof. It is taken when it is first needed, and again if it is lost.
class Allocation {
 public:
  // The references must outlive it.
  Allocation(const Project& project, const Spec& spec, CampaignState& state);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() { release(); }

  // Has the node carry out `request`, and counts its runs. Throws what was thrown there.
  nlohmann::json ask(const nlohmann::json& request);
  void release();
  void release_if_idle();
  // How long to wait for a node. By default that is what is left of the budget, where one applies.
  void set_patience(double seconds) { m_patience = seconds; }
  // How often a node was lost in the middle of the work.
  [[nodiscard]] int losses() const { return m_losses; }

  // For jobs of their own: how to start a worker, and `request` with all that one has to know.
  [[nodiscard]] const Slurm& slurm() const { return m_slurm; }
  [[nodiscard]] const Strings& command() const { return m_command; }
  [[nodiscard]] nlohmann::json completed(nlohmann::json request) const;
  // Takes in what a worker has spent and learnt.
  void account_for(const nlohmann::json& reply);

 private:
  std::optional<nlohmann::json> exchange(const nlohmann::json& request);
  void await_node();

  const Project& m_project;
  const Spec& m_spec;
  CampaignState& m_state;
  Slurm m_slurm;
  Strings m_command;
  fs::path m_log;
  std::unique_ptr<Channel> m_channel;
  int m_losses = 0;
  std::optional<double> m_patience;
  double m_used_at = 0;
};

}  // namespace arbor
