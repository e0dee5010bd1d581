#pragma once

#include "store/constraint.h"

namespace arbor {

// What earlier campaigns suggest. All of it is a prior: it orders the search, and never becomes a result.

// One setting of the knobs, as it did in the most similar campaign.
struct Precedent {
  KnobValues knobs;
  int context = 0;    // the same number for the same sources and settings
  double value = 0;   // its advantage over that campaign's baseline
  double weight = 0;  // in runs; 0 if it failed
};

// The terms of the scoring formula for one category, before its first outcome.
struct Odds {
  double incorrect = 0.1;
  double crashed = 0.1;
  double gain_factor = 1;
  double cost_factor = 1;
};

// What one playbook step has given elsewhere.
struct StepPrior {
  double advantage = 0;
  double trust = 0;  // from 0 to 1
};

struct Advice {
  std::vector<Precedent> precedents;
  KnobValues best_knobs;
  std::vector<Constraint> crashes;
  std::map<std::string, Odds> odds;
  std::map<std::string, StepPrior> steps;  // by the setting's id
};

}  // namespace arbor
