#pragma once

#include "config/spec.h"
#include "propose/knobs/knob_search.h"
#include "store/records.h"
#include "store/tree.h"

// The arithmetic of budgets. Nothing here has an effect.
namespace arbor {

struct Amount {
  double runs = 0;
  double seconds = 0;
};

// Why a campaign ended.
struct Stop {
  std::string code;
  std::string text;
};

inline Stop stopped_by_user() {
  return {"stopped", "it was told to stop"};
}

// The sum of the kept steps' advantages. It steers the search and sizes the proof, and is never reported as a result.
double provisional_advantage(const Tree& tree);

// Runs are infinite where the budget sets none.
Amount budget_left(const BudgetSpec& budget, const Spent& spent);

// The pairs that the headline needs to prove `advantage`.
int least_headline_pairs(double advantage, const Baseline& baseline);
// Those, or more for a narrow interval where that is cheap.
int headline_pairs(double advantage, const BudgetSpec& budget, const Baseline& baseline);

// What the search must leave for the closing proof, allowing for one more keep. `promise` is an advantage that the
// first keep is all but sure to have.
Amount proof_reserve(const Tree& tree, const BudgetSpec& budget, const Baseline& baseline, double promise);

// The part of the reserve that a likely winner may use up.
Amount overdraft(const Amount& reserve);

// Counts the candidates that budgets bind, as the tree grows.
class Tally {
 public:
  explicit Tally(const Tree& tree);
  void catch_up(const Tree& tree);

  int64_t candidates = 0;
  int64_t since_keep = 0;
  int64_t failures = 0;
  int64_t failures_in_a_row = 0;

 private:
  NodeId m_unseen = k_root;
};

// What is left for the search. `left` includes the overdraft.
Room room_for_search(const Spec& spec, const Baseline& baseline, const Amount& left, const Tally& tally,
                     const Tree& tree);

// The limit that ends the search, if one does. `left` is without the reserve; `next` is what the next step needs at
// least.
std::optional<Stop> reason_to_stop(const BudgetSpec& budget, const Amount& left, const Amount& next, const Tally& tally,
                                   const Tree& tree);

// What it takes to build the best version from clean, and to check it.
double clean_build_seconds(const Tree& tree, const Baseline& baseline);

}  // namespace arbor
