#pragma once

#include <unordered_set>

#include "workload/workload.h"

namespace arbor {

// The folder beside the checkouts that holds a kernel's harness.
constexpr const char* k_harness = "harness";

// One of the user's commands, for one version.
struct Call {
  std::string name;  // its key in arbor.toml: "setup", "build", "check", "bench", "profile", "serve" or "accuracy"
  std::string command;
  const Candidate& candidate;
  Checkout checkout;
  Access access = Access::throwaway;
  Side side = Side::candidate;
  Seed seed = 0;          // 0: a fresh one
  bool training = false;  // for profile-guided optimisation
  Privileges privileges;
};

// Turns calls into jobs with the right variables and limits, and their endings into failures.
class Commands {
 public:
  // The arguments must outlive it. Until `baseline` is measured, the configured timeouts alone apply.
  Commands(const Spec& spec, Checkouts& checkouts, const Meter& meter, const Baseline& baseline);

  [[nodiscard]] Job job(const Call& call, std::vector<Mount> mounts = {});

  // Throws a machine Error where the disk is the cause; a command that the budget cut short is out_of_budget.
  [[nodiscard]] Failure blame(Failure failure) const;
  [[nodiscard]] std::optional<Failure> failure(const Finished& finished, const Call& call, Reason reason) const;

  Seed draw_seed();
  [[nodiscard]] double seconds_for(const Call& call) const;

 private:
  const Spec& m_spec;
  Checkouts& m_checkouts;
  const Meter& m_meter;
  const Baseline& m_baseline;
  std::unordered_set<Seed> m_drawn;
};

}  // namespace arbor
