#include "state/proof_cost.h"

#include <algorithm>
#include <cmath>

#include "stats/sequential.h"

namespace arbor {
namespace {

constexpr double k_most_reserved = 0.35;  // of the budget
constexpr double k_least_proof_runs = 6;

}  // namespace

double provisional_advantage(const Tree& tree) {
  double advantage = 0;
  std::set<NodeId> withdrawn;
  for (const Node* node = &tree.best(); node->parent; node = &tree.at(node->incumbent())) {
    if (node->ended(Reason::withdrawn) && node->action.change.empty()) withdrawn.insert(node->action.sources.at(0));
    if (node->verdict->effect && !withdrawn.contains(node->id)) advantage += node->verdict->effect->advantage;
  }
  return advantage;
}

int least_headline_pairs(double advantage, const Baseline& baseline) {
  if (baseline.spread == 0) return 3;
  // Steps were kept for looking good, so their sum is taken with a discount.
  const int to_prove = advantage <= 0 ? 0 : std::min(pairs_to_prove(0.75 * advantage, baseline.spread), 1000);
  return std::max(to_prove, baseline.run_seconds > 60 || baseline.runs_per_start > 1 ? 5 : 10);
}

int headline_pairs(double advantage, const BudgetSpec& budget, const Baseline& baseline) {
  const double pair_seconds = baseline.pair_seconds();
  const double cheap =
      std::min({0.2 * budget.seconds / pair_seconds, std::max(60 / pair_seconds, 30.0),
                0.12 * static_cast<double>(budget.runs.value_or(INT32_MAX)) / baseline.pair_runs(), 100.0});
  const double for_two_percent = std::pow(2 * baseline.spread / 0.02, 2);
  return std::max(least_headline_pairs(advantage, baseline), static_cast<int>(std::min(cheap, for_two_percent)));
}

double clean_build_seconds(const Tree& tree, const Baseline& baseline) {
  const double builds = needs_training(tree.best().candidate.settings) ? 2 : 1;
  return builds * baseline.build_seconds + baseline.check_seconds;
}

Cost proof_reserve(const Tree& tree, const BudgetSpec& budget, const Baseline& baseline, double promise) {
  const auto keeps = static_cast<double>(tree.keeps().size());
  const double advantage = tree.keeps().empty() ? std::max(promise, 0.15) : std::max(provisional_advantage(tree), 0.02);
  const double headline = baseline.pair_runs() * (headline_pairs(advantage, budget, baseline) + 1.0);
  const double shares = keeps == 0 ? 0 : (keeps + 1) * (baseline.spread == 0 ? 6 : 20);
  const bool rebuilds = std::ranges::any_of(tree.keeps(), [](const Keep& keep) { return keep.change.knobs.empty(); });
  const double seconds = 0.3 + 1.2 * baseline.run_seconds * (headline + shares) +
                         (keeps == 0 ? 0
                                     : (keeps + 1) * (baseline.check_seconds + baseline.accuracy_seconds +
                                                      (rebuilds ? baseline.build_seconds : 0)));

  return {
      std::max(k_least_proof_runs / 2 * baseline.pair_runs(),
               std::min(headline + shares, k_most_reserved * static_cast<double>(budget.runs.value_or(INT32_MAX)))),
      std::max(k_least_proof_runs / 2 * baseline.pair_seconds(), std::min(seconds, k_most_reserved * budget.seconds)) +
          (rebuilds ? clean_build_seconds(tree, baseline) : 0)};
}

Cost overdraft(const Cost& reserve) {
  return {std::max(0.0, std::floor(std::min(reserve.runs / 2, reserve.runs - k_least_proof_runs))),
          reserve.seconds / 2};
}

}  // namespace arbor
