#pragma once

#include "config/spec.h"
#include "store/records.h"
#include "store/tree.h"

namespace arbor {

// What the closing proof will take. Nothing here has an effect.

struct Cost {
  double runs = 0;
  double seconds = 0;
};

// The sum of the kept steps' advantages. It steers the search and sizes the proof, and is never reported as a result.
double provisional_advantage(const Tree& tree);
// What is left of the original's wall time in the best version, from 0 to 1. It errs on the high side.
double remaining_time_share(const Tree& tree);
// What a run of the best version, or of a candidate made from it, is expected to take.
double best_run_seconds(const Tree& tree, const Baseline& baseline);
// Where noisy runs are counted and few, the least pairs of a comparison. The usual ones would leave few for the search.
std::optional<int> pairs_if_scarce(const BudgetSpec& budget, const Baseline& baseline);
// That the first keep is planned for: its `promise`, or else a gain that so many runs can afford to prove.
double first_advantage(const BudgetSpec& budget, const Baseline& baseline, double promise);
// The pairs that the headline needs to prove `advantage`.
int least_headline_pairs(double advantage, const BudgetSpec& budget, const Baseline& baseline);
// Those, or more for a narrow interval where that is cheap.
int headline_pairs(double advantage, const BudgetSpec& budget, const Baseline& baseline);
// What it takes to build the best version from clean, and to check it in `check_seconds`.
double clean_build_seconds(const Tree& tree, const Baseline& baseline, double check_seconds);
// What the search must leave for the proof, allowing for one more keep. `promise` is an advantage that the first keep
// is all but sure to have.
Cost proof_reserve(const Tree& tree, const BudgetSpec& budget, const Baseline& baseline, double check_seconds,
                   double promise);
// The part of the reserve that a likely winner may use up.
Cost overdraft(const Cost& reserve);

}  // namespace arbor
