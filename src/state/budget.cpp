#include "state/budget.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "stats/sequential.h"

namespace arbor {
namespace {

constexpr double k_most_reserved = 0.35;  // of the budget
constexpr double k_least_proof_runs = 6;
constexpr int k_failures_to_give_up = 25;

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

Amount budget_left(const BudgetSpec& budget, const Spent& spent) {
  return {budget.runs ? static_cast<double>(*budget.runs - spent.runs + spent.tried_runs) : INFINITY,
          budget.seconds - spent.seconds};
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

Amount proof_reserve(const Tree& tree, const BudgetSpec& budget, const Baseline& baseline, double promise) {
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

Amount overdraft(const Amount& reserve) {
  return {std::max(0.0, std::floor(std::min(reserve.runs / 2, reserve.runs - k_least_proof_runs))),
          reserve.seconds / 2};
}

Tally::Tally(const Tree& tree) {
  catch_up(tree);
  failures_in_a_row = 0;  // their cause may have been put right since
}

void Tally::catch_up(const Tree& tree) {
  for (; m_unseen < tree.next_id() && tree.at(m_unseen).verdict; ++m_unseen) {
    const Node& node = tree.at(m_unseen);
    const bool counts = node.score && !node.was_cut_short();
    const bool failed = node.failed();
    candidates += counts ? 1 : 0;
    const bool is_headway =
        (node.ended(Outcome::kept) && !node.ended(Reason::withdrawn)) || node.ended(Reason::micro_win);
    since_keep = is_headway ? 0 : since_keep + (counts ? 1 : 0);
    if (counts) failures_in_a_row = failed ? failures_in_a_row + 1 : 0;
    failures += counts && failed ? 1 : 0;
  }
}

Room room_for_search(const Spec& spec, const Baseline& baseline, const Amount& left, const Tally& tally,
                     const Tree& tree) {
  const BudgetSpec& budget = spec.budget;
  // Each candidate may also need a build, and the keep its checks.
  const double seconds = left.seconds - (spec.knobs.empty() ? 0 : 2 * baseline.build_seconds) -
                         12 * std::min(baseline.check_seconds, 2.5) - 0.3;
  Room room{.runs = std::min(left.runs, seconds / (1.3 * baseline.run_seconds + 0.003)),
            .gate_runs = k_runs_to_keep * (baseline.spread > 0.08 ? 1.5 : 1)};
  room.is_counted = room.runs == left.runs;
  if (budget.candidates) room.candidates = static_cast<double>(*budget.candidates - tally.candidates);
  if (budget.stall) room.candidates = std::min(room.candidates, static_cast<double>(*budget.stall - tally.since_keep));
  if (spec.objective.target) room.wanted = std::log1p(*spec.objective.target) - provisional_advantage(tree);
  return room;
}

std::optional<Stop> reason_to_stop(const BudgetSpec& budget, const Amount& left, const Amount& next, const Tally& tally,
                                   const Tree& tree) {
  if (left.runs < next.runs)
    return Stop{"runs",
                fmt::format("the budget of {} has no room for another candidate", count_of(*budget.runs, "run"))};
  if (left.seconds < next.seconds)
    return Stop{"time", fmt::format("the time budget of {} has no room for another candidate",
                                    format_duration(budget.seconds))};
  if (budget.candidates && tally.candidates >= *budget.candidates) {
    return Stop{"candidates", fmt::format("the budget of {} is used up", count_of(*budget.candidates, "candidate"))};
  }
  if (budget.stall && tally.since_keep >= *budget.stall) {
    return Stop{"stall", fmt::format("the search stalled: {} with no keep", count_of(tally.since_keep, "candidate"))};
  }
  if (tally.failures_in_a_row >= k_failures_to_give_up) {
    return Stop{"failures", fmt::format("{} candidates in a row failed; the last: {}", tally.failures_in_a_row,
                                        tree.nodes().back().verdict->explanation())};
  }
  return std::nullopt;
}

}  // namespace arbor
