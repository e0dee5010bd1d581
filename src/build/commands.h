#pragma once

#include <unordered_set>

#include "build/version.h"
#include "exec/checkouts.h"
#include "exec/failure.h"
#include "state/budget.h"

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

// Runs the user's commands in the checkouts under one folder: it turns calls into jobs with the right variables and
// limits, and their endings into failures.
class Commands {
 public:
  // The arguments must outlive it. Until `baseline` is measured, the configured timeouts alone apply.
  Commands(const Spec& spec, const Repository& repository, const fs::path& folder, Budget& budget,
           const Baseline& baseline);

  [[nodiscard]] const Spec& spec() const { return m_spec; }
  [[nodiscard]] const Repository& repository() const { return m_repository; }
  [[nodiscard]] Checkouts& checkouts() { return m_checkouts; }
  [[nodiscard]] Budget& budget() const { return m_budget; }
  [[nodiscard]] const Baseline& baseline() const { return m_baseline; }

  [[nodiscard]] Job job(const Call& call, std::vector<Mount> mounts = {});

  // Throws a machine Error where the disk is the cause; a command that the budget cut short is out_of_budget.
  [[nodiscard]] Failure blame(Failure failure) const;
  [[nodiscard]] std::optional<Failure> failure(const Finished& finished, const Call& call, Reason reason) const;

  Seed draw_seed();
  [[nodiscard]] double seconds_for(const Call& call) const;

 private:
  const Spec& m_spec;
  const Repository& m_repository;
  Checkouts m_checkouts;
  Budget& m_budget;
  const Baseline& m_baseline;
  std::unordered_set<Seed> m_drawn;
};

}  // namespace arbor
