#pragma once

#include "knowledge/lesson.h"
#include "stack.h"

namespace arbor {

// Which parts of Arbor take part.
struct Variant {
  enum class Choice { formula, greedy, random };

  // Without it, the first profile's plan is worked through in order, and nothing is retried, combined or learnt from.
  bool has_tree = true;
  bool has_specialists = true;
  // Its guardrails and its root causes.
  bool has_critic = true;
  Choice choice = Choice::formula;
  double exploration = SearchSpec().exploration;
};

struct Aftermath {
  Candidate best;
  std::vector<Trial> trials;
};

// Runs the real search loop and closing proof on `stack` for so many hours of a fake clock. `earlier` is what the
// knowledge base recalls.
Aftermath simulate(SimulatedStack& stack, const Variant& variant, double hours, const std::vector<Trial>& earlier = {});

}  // namespace arbor
