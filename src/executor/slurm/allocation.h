#pragma once

#include "executor/slurm/slurm.h"
#include "executor/slurm/wire.h"
#include "state/campaign_state.h"

namespace arbor {

// A node of the cluster that the campaign has to itself, for what it does one step at a time: the baseline, profiles,
// specialists' experiments, `try` and the closing proof. It is taken when it is first needed, and again if it is lost.
class Allocation {
 public:
  // The references must outlive it.
  Allocation(CampaignState& state, const Repository& repository, const fs::path& folder);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() { release(); }

  // Has the node carry out `request`, and counts its runs. Throws what was thrown there.
  // If the node is lost, an evaluation goes on elsewhere from the pairs that it has reported.
  Packet ask(Packet request, const OnPair& on_pair = {});
  void release();
  void release_if_idle();
  // How long to wait for a node. By default that is what is left of the budget, where one applies.
  void set_patience(double seconds) { m_patience = seconds; }

  // For jobs of their own: how to start a worker, and `request` with all that one has to know.
  [[nodiscard]] const Slurm& slurm() const { return m_slurm; }
  [[nodiscard]] const Strings& command() const { return m_command; }
  [[nodiscard]] Packet completed(Packet request) const;
  // Takes in what a worker has learnt.
  void learn_from(const Packet& reply);

 private:
  std::optional<Packet> exchange(Packet& request, const OnPair& on_pair);
  void await_node();

  const Repository& m_repository;
  fs::path m_folder;
  CampaignState& m_state;
  Slurm m_slurm;
  Strings m_command;
  fs::path m_log;
  std::unique_ptr<Channel> m_channel;
  std::optional<double> m_patience;
  double m_used_at = 0;
};

}  // namespace arbor
