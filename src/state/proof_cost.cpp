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

double remaining_time_share(const Tree& tree) {
  constexpr double k_noise = 1.2;
  if (tree.keeps().empty()) return 1;
  const Metrics& before = tree.at(k_root).verdict->metrics;
  const Metrics& now = tree.best().verdict->metrics;
  const bool is_timed = before.contains("time") && now.contains("time") && before.at("time") > 0;
  return is_timed ? std::min(k_noise * now.at("time") / before.at("time"), 1.0) : 1;
}

double best_run_seconds(const Tree& tree, const Baseline& baseline) {
  constexpr double k_sandbox_seconds = 0.02;
  const double fixed =
      std::min(baseline.start_seconds / baseline.runs_per_start + k_sandbox_seconds, baseline.run_seconds);
  return fixed + (baseline.run_seconds - fixed) * remaining_time_share(tree);
}

std::optional<int> pairs_if_scarce(const BudgetSpec& budget, const Baseline& baseline) {
  constexpr int64_t k_plenty = 150;
  if (budget.runs.value_or(k_plenty) >= k_plenty || baseline.spread == 0 || baseline.start_seconds > 0 ||
      !baseline.broken_limits.empty())
    return std::nullopt;
  return static_cast<int>(std::max<int64_t>(*budget.runs / 25, 2));
}

double first_advantage(const BudgetSpec& budget, const Baseline& baseline, double promise) {
  return std::max(promise, pairs_if_scarce(budget, baseline) ? 6 / static_cast<double>(*budget.runs) : 0.15);
}

int least_headline_pairs(double advantage, const BudgetSpec& budget, const Baseline& baseline) {
  if (baseline.spread == 0) return 3;
  // Steps were kept for looking good, so their sum is taken with a discount.
  const int to_prove = advantage <= 0 ? 0 : std::min(pairs_to_prove(0.75 * advantage, baseline.spread), 1000);
  const int usual = baseline.has_dear_starts() ? 4 : baseline.run_seconds > 60 || baseline.runs_per_start > 1 ? 5 : 10;
  return std::max(to_prove, pairs_if_scarce(budget, baseline).value_or(usual));
}

int headline_pairs(double advantage, const BudgetSpec& budget, const Baseline& baseline) {
  const double pair_seconds = baseline.pair_seconds();
  const double cheap =
      std::min({0.2 * budget.seconds / pair_seconds, std::max(60 / pair_seconds, 30.0),
                0.12 * static_cast<double>(budget.runs.value_or(INT32_MAX)) / baseline.pair_runs(), 100.0});
  // A twofold gain is worth knowing to 3.5%, and a fiftyfold one to 20%.
  const double for_precision = std::pow(2 * baseline.spread / std::max(0.02, 0.05 * advantage), 2);
  const int least = least_headline_pairs(advantage, budget, baseline);
  return pairs_if_scarce(budget, baseline) ? least : std::max(least, static_cast<int>(std::min(cheap, for_precision)));
}

double clean_build_seconds(const Tree& tree, const Baseline& baseline, double check_seconds) {
  const double builds = build_runs_benchmark(tree.best().candidate.settings) ? 2 : 1;
  return builds * baseline.build_seconds + check_seconds;
}

Cost proof_reserve(const Tree& tree, const BudgetSpec& budget, const Baseline& baseline, double check_seconds,
                   double promise) {
  const auto keeps = static_cast<double>(tree.keeps().size());
  const double advantage =
      tree.keeps().empty() ? first_advantage(budget, baseline, promise) : std::max(provisional_advantage(tree), 0.02);
  const double warm_ups = pairs_if_scarce(budget, baseline) && !baseline.fills_caches ? 0 : 1;
  const double headline = baseline.pair_runs() * (headline_pairs(advantage, budget, baseline) + warm_ups);
  const double shares = keeps == 0 ? 0 : (keeps + 1) * (baseline.spread == 0 ? 6 : 20);
  const bool rebuilds = std::ranges::any_of(tree.keeps(), [](const Keep& keep) { return keep.change.knobs.empty(); });
  // Half of the headline's runs are the original's, and a large share shows in five pairs.
  const double best = best_run_seconds(tree, baseline);
  const double slow_runs = headline / 2 + (keeps > 1 ? 5 : 0);
  // A lone keep's share is the headline.
  const double versions = keeps < 2 ? keeps : keeps + 1;
  const double seconds =
      0.3 + 1.2 * (best * (headline + shares) + (baseline.run_seconds - best) * slow_runs) +
      versions * (check_seconds + baseline.accuracy_seconds + (rebuilds ? baseline.build_seconds : 0));

  return {
      std::max(k_least_proof_runs / 2 * baseline.pair_runs(),
               std::min(headline + shares, k_most_reserved * static_cast<double>(budget.runs.value_or(INT32_MAX)))),
      std::max(k_least_proof_runs / 2 * baseline.pair_seconds(), std::min(seconds, k_most_reserved * budget.seconds)) +
          (rebuilds ? clean_build_seconds(tree, baseline, baseline.check_seconds) : 0)};
}

Cost overdraft(const Cost& reserve) {
  constexpr double k_two_pairs = 4;
  return {std::max(0.0, std::floor(std::min(reserve.runs / 2, reserve.runs - k_two_pairs))), reserve.seconds / 2};
}

}  // namespace arbor
