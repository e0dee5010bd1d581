#pragma once

#include "config/spec.h"
#include "store/constraint.h"

namespace arbor {

// How one version has run, where failures are known to come and go.
struct Sighting {
  const Traits* traits = nullptr;
  int clean_runs = 0;
  bool failed = false;
  bool is_flaky = false;  // it has both failed and run cleanly
};

struct FlakyValue {
  Condition condition;
  int failures = 0;
  int runs = 0;
};

// The value or threshold that best accounts for the failures, if it does so clearly better than a program that fails
// now and then whatever its settings. None is blamed that `best` has.
std::optional<FlakyValue> flaky_value(const std::vector<Sighting>& sightings, const Traits& best, const Spec& spec);

}  // namespace arbor
