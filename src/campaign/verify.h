#pragma once

#include "campaign/project.h"
#include "state/observer.h"

namespace arbor {

// `arbor verify`: the proof again, from clean builds in new checkouts, with all six claims examined for the whole
// change.
struct Verification {
  std::optional<Effect> effect;
  Claims claims;
  int64_t runs = 0;

  [[nodiscard]] bool holds() const;
};

// Each throws a usage Error if there is no result to verify, or `seconds` are too few to measure it.
Verification verify_campaign(Project project, std::optional<double> seconds, Observer& observer);
Verification verify_export(const fs::path& folder, std::optional<double> seconds, Observer& observer);

}  // namespace arbor
