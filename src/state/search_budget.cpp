#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "state/budget.h"
#include "stats/sequential.h"

namespace arbor {

// The part of Budget that says how far the search may go.

const Budget::Tally& Budget::tally() {
  const bool is_resumed = m_uncounted == k_root;
  for (; m_uncounted < m_tree.next_id() && m_tree.at(m_uncounted).verdict; ++m_uncounted) {
    const Node& node = m_tree.at(m_uncounted);
    if ((node.ended(Outcome::kept) && !node.ended(Reason::withdrawn)) || node.ended(Reason::micro_win)) {
      m_tally.since_keep = 0;
    } else if (node.score && !node.was_cut_short()) {
      ++m_tally.since_keep;
    }
    if (!node.score || node.was_cut_short()) continue;
    ++m_tally.candidates;
    m_tally.failures += node.failed() ? 1 : 0;
    // The cause of an earlier run's failures may have been put right since.
    m_tally.failures_in_a_row = node.failed() && !is_resumed ? m_tally.failures_in_a_row + 1 : 0;
  }
  return m_tally;
}

double Budget::patch_seconds() const {
  const double at_worst =
      3 * (clean_build_seconds(m_tree, m_baseline, check_seconds()) + k_runs_to_keep * run_seconds() / 2);
  return std::min(at_worst, m_spec.budget.seconds / 3);
}

double Budget::runs_per_keep() const {
  const double usual = k_runs_to_keep * (m_baseline.spread > 0.08 ? 1.5 : 1);
  const auto least = pairs_if_scarce(m_spec.budget, m_baseline);
  if (!least || !m_tree.keeps().empty()) return usual;
  const double advantage = first_advantage(m_spec.budget, m_baseline, m_promise);
  const bool is_obvious = advantage > 1.3 * obvious_advantage(m_baseline.spread);
  const int pairs = is_obvious ? 2 : pairs_to_prove(0.8 * advantage, m_baseline.spread);
  return std::min(2.0 * (std::max(*least, pairs) + (m_baseline.fills_caches ? 1 : 0)), usual);
}

Cost Budget::reserve() const {
  Cost cost = proof_reserve(m_tree, m_spec.budget, m_baseline, check_seconds(), m_promise);
  // Without a first patch there is nothing to prove, and its gain is mostly large enough for a short proof.
  if (m_tree.keeps().empty() && m_spec.team.writes_code()) cost.seconds /= 2;
  return cost;
}

Cost Budget::for_search(bool borrows) const {
  const Cost all = left();
  const Cost reserved = reserve();
  const Cost extra = borrows ? overdraft(reserved) : Cost{};
  return {all.runs - std::ceil(reserved.runs) + extra.runs, all.seconds - reserved.seconds + extra.seconds};
}

// Without a winner among the knobs, the reserve would have nothing to prove.
bool Budget::may_borrow(const Action& action) const {
  return m_tree.keeps().empty() && action.origin == Origin::knob_model && action.depth == Depth::gate;
}

// What an action needs before the overdraft. Until something is kept, even a part of a comparison is worth having;
// after that, one that cannot finish would only take runs from the proof.
Cost Budget::least_for(const Action& action) const {
  const double runs = action.depth == Depth::screen ? 1 : action.depth == Depth::verified_screen ? 2 : 6;
  const double building = builds_needed(action.change, m_tree.best().candidate) * m_baseline.build_seconds +
                          m_baseline.accuracy_seconds * remaining_time_share(m_tree);
  if (action.depth != Depth::gate || m_tree.keeps().empty() || action.origin == Origin::retry)
    return {runs, runs * run_seconds() + building};
  const Cost extra = overdraft(reserve());
  return {std::max(runs, k_runs_to_keep - extra.runs),
          std::max(runs * run_seconds(), k_runs_to_keep * run_seconds() - extra.seconds) + building};
}

std::optional<Stop> Budget::stop_short_of(const Cost& next, bool borrows) {
  constexpr int k_failures_to_give_up = 25;
  const BudgetSpec& budget = m_spec.budget;
  const Cost rest = for_search(borrows);
  const Tally& seen = tally();
  if (rest.runs < next.runs)
    return Stop{"runs",
                fmt::format("the budget of {} has no room for another candidate", count_of(*budget.runs, "run"))};
  if (rest.seconds < next.seconds)
    return Stop{"time", fmt::format("the time budget of {} has no room for another candidate",
                                    format_duration(budget.seconds))};
  if (budget.candidates && seen.candidates >= *budget.candidates)
    return Stop{"candidates", fmt::format("the budget of {} is used up", count_of(*budget.candidates, "candidate"))};
  if (budget.stall && seen.since_keep >= *budget.stall)
    return Stop{"stall", fmt::format("the search stalled: {} with no keep", count_of(seen.since_keep, "candidate"))};
  if (seen.failures_in_a_row < k_failures_to_give_up) return std::nullopt;
  return Stop{"failures", fmt::format("{} candidates in a row failed; the last: {}", seen.failures_in_a_row,
                                      m_tree.nodes().back().verdict->explanation())};
}

std::optional<Stop> Budget::reason_to_stop() {
  allow_all_but(reserve());
  const Node& last = m_tree.nodes().back();
  const bool is_runner_up_due = may_borrow(last.action) && (last.failed() || last.ended(Reason::limit_broken));
  return stop_short_of({1, run_seconds()}, is_runner_up_due);
}

std::optional<Stop> Budget::admit(const Action& action) {
  allow_all_but(reserve());
  if (may_borrow(action)) m_ends.usual = m_ends.stretched;
  return stop_short_of(least_for(action), may_borrow(action));
}

Headroom Budget::headroom(const Backlog& backlog) {
  const BudgetSpec& budget = m_spec.budget;
  const auto runs_in = [&](const Cost& rest) {
    // Each candidate may also need a build, and the keep its checks.
    const double seconds = rest.seconds * std::max(backlog.running, 1.0) -
                           (m_spec.knobs.empty() ? 0 : 2 * m_baseline.build_seconds) -
                           std::min(12 * check_seconds(), seconds_to_repeat_check(budget)) - 0.3;
    return std::min(rest.runs, seconds / (1.3 * run_seconds() + 0.003));
  };
  const Cost most = for_search(true);
  Headroom room{.runs = runs_in(most) - backlog.runs,
                .runs_per_keep = runs_per_keep(),
                .is_counted = runs_in(most) == most.runs,
                .screens = runs_in(for_search(false)) - backlog.runs};
  if (budget.candidates) room.candidates = static_cast<double>(*budget.candidates - tally().candidates);
  if (budget.stall)
    room.candidates = std::min(room.candidates, static_cast<double>(*budget.stall - tally().since_keep));
  room.candidates -= backlog.candidates;
  if (const auto& target = m_spec.objective.target) room.wanted = std::log1p(*target) - provisional_advantage(m_tree);
  return room;
}

double Budget::gap() const {
  const double target = std::log1p(m_spec.objective.target.value_or(0));
  return target > 0 ? 1 - provisional_advantage(m_tree) / target : 0;
}

Stop Budget::out_of_room() {
  const Cost rest = for_search(true);
  return *stop_short_of(rest.runs * run_seconds() > rest.seconds ? Cost{-HUGE_VAL, HUGE_VAL} : Cost{HUGE_VAL, 0},
                        false);
}

Stop Budget::nothing_left(bool has_writers) {
  if (tally().candidates > 0 && tally().failures == tally().candidates)
    return {"failures", "every candidate failed; the last: " + m_tree.nodes().back().verdict->explanation()};
  if (m_tree.next_id() > 1 || has_writers) return {"exhausted", "nothing is left to try"};
  return {"exhausted",
          "there is nothing to try: no playbook step fits, and there are no knobs. Add [knobs], [model] or [agent], "
          "or use `arbor try --patch`"};
}

}  // namespace arbor
