#pragma once

#include "campaign/campaign.h"
#include "campaign/monitors.h"

namespace arbor {

// The first of the user's constraints that rules `candidate` out; else null.
const Constraint* users_objection(const Candidate& candidate, const Tree& tree, const Spec& spec);
// Withdraws a keep, after any later ones that do not work without it.
void take_out(Campaign& campaign, NodeId culprit, const std::string& why);

// Takes out what makes the best version break one.
void enforce_constraints(Campaign& campaign);

// Deals with a failed run of a version that had been trusted. A change that is unstable cannot stay, even if it was
// kept: the keep that is to blame is withdrawn, unless the original fails too, or it fails only once.
void stabilise(Campaign& campaign, const FailedRun& failed);

// The Critic's duty of stability, between the steps of a search.
class Stability {
 public:
  // The references must outlive it. `folder` is the campaign's.
  Stability(Campaign& campaign, const fs::path& folder);

  // Looks at the nodes that are new, and at the disks. Says so if the search must stop.
  std::optional<Stop> review(double steps_left);

 private:
  // Checks the best version again, and with `runs_it` runs it, on fresh seeds. Once for each best version.
  void soak(bool runs_it);

  Campaign& m_campaign;
  CampaignState& m_state;
  std::map<std::string, DiskWatch> m_disks;
  DriftWatch m_drift;
  NodeId m_unseen;
  int m_failed_checks = 0;  // in a row
  std::set<std::pair<NodeId, bool>> m_soaked;
};

}  // namespace arbor
