#pragma once

#include "measure/paired_runner.h"
#include "stats/sequential.h"

namespace arbor {

struct Comparison {
  Decision decision = Decision::more;  // `more`: the budget, or `enough`, ended it first
  std::optional<Effect> effect;
  Strings notes;
  bool contradicts_lockstep = false;  // plain runs did, and the next candidate may share that bias
};

// The test for a keep, given what a run costs and the time that one comparison may take.
Rule rule_for(const Spec& spec, const Baseline& baseline, double most_seconds);

// Measures a warmed-up pair of versions until `rule` decides, in lockstep where that helps and can be believed.
// `enough` is asked after each plain pair whether there is another reason to stop.
tl::expected<Comparison, FailedRun> test_for_gain(PairedRunner& runner, const Rule& rule, bool may_lockstep,
                                                  const std::function<bool()>& enough);

}  // namespace arbor
