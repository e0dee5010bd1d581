// The part of KnobSearch that decides which setting is worth the gate.
#include <algorithm>
#include <numeric>

#include "propose/knobs/knob_search.h"

namespace arbor {
namespace {

constexpr int k_most_screens_each = 6;

}  // namespace

// Where noisy runs are few, a second gate would have to prove a small step, and a single one proves the whole gain.
bool KnobSearch::gates_once(const Tree& tree, const Headroom& room) const {
  return m_baseline.spread > 0 && room.is_counted && room.runs + m_screens < k_plenty * room.runs_per_keep &&
         tree.keeps().empty();
}

bool KnobSearch::is_last_chance(const Tree& tree, const Headroom& room) const {
  // A winner that is flaky or breaks a noisy limit shows it only in its comparison, so the runner-up needs room too.
  const bool may_need_two = gates_once(tree, room) && (m_model.has_noisy_limit() || m_model.has_seen_flakiness()) &&
                            m_screens > 3 * room.runs_per_keep;
  // One spike costs a comparison about six pairs, and the only one must not run out. The proof gets what it leaves.
  const double least = std::min(room.runs_per_keep, k_runs_to_keep);
  const double for_spikes = gates_once(tree, room) ? least * (1 + std::min(m_screens / 288.0, 0.75)) : 0;
  const double last_runs =
      m_screens < 10 ? least : std::max((may_need_two ? 2.15 : 1.15) * room.runs_per_keep, for_spikes);
  return room.candidates <= (m_screens > 5 ? 2 : 1) || room.screens < least / 3 || room.runs < 2 + last_runs;
}

// The gate is dear. Where runs are scarce it waits for better settings; where they are not, it banks gains early.
bool KnobSearch::is_gate_due(const Tree& tree, const Headroom& room) const {
  if (gates_once(tree, room) && room.candidates > room.runs) return false;
  const int opening = (2 * static_cast<int>(m_space.knob_count()) + 10) / (m_model.follows_precedent() ? 2 : 1);
  if (tree.keeps().empty() && room.runs > 5 * room.runs_per_keep && room.candidates > 5 &&
      m_screens_since_gate >= opening)
    return true;
  const double patience =
      room.runs > k_plenty * room.runs_per_keep ? 2 * room.runs_per_keep : std::max(room.runs_per_keep, room.runs);
  return m_screens_since_gate >= std::min(patience, std::max(room.candidates, 4.0));
}

bool KnobSearch::may_gate(const Point& point, const Tree& tree) const {
  const auto known = m_model.experiences().find(point);
  const Experience experience = known == m_model.experiences().end() ? Experience{} : known->second;
  return point != m_incumbent && m_model.meets_limits(experience) && experience.gatings < 2 &&
         experience.gated_against != tree.best().id && is_allowed(point, tree);
}

// Going by that setting's own runs, without the model.
Belief KnobSearch::seen_advantage(const Point& point) const {
  const Experience& own = m_model.experiences().at(point);
  const Experience& incumbent = m_model.experiences().at(m_incumbent);
  return {own.value - incumbent.value,
          m_model.run_noise() * std::sqrt(1 / own.weight + 1 / std::max(incumbent.weight, 1.0))};
}

std::optional<KnobSearch::Prospect> KnobSearch::promotion(const Tree& tree, double least_chance, Basis basis) {
  const bool trust_runs = basis == Basis::own_runs;
  refit();
  std::vector<Point> points = leaders(trust_runs ? 200 : 30, trust_runs ? 0 : k_safe, tree);
  // A model that is wrong about what can be used would offer one neighbour after another, until the budget ends.
  const bool may_guess = m_baseline.spread > 0 && m_unusable_winners < 2;
  if (!points.empty() && may_guess && basis == Basis::model) points.push_back(climbed(points[0], tree));
  std::erase_if(points, [&](const Point& point) { return !may_gate(point, tree); });

  std::vector<Belief> beliefs = m_model.objective().above(points, m_incumbent);
  const bool rescues = !m_baseline.broken_limits.empty() && tree.keeps().empty();
  const double needed = rescues ? -HUGE_VAL : std::max(std::log1p(m_spec.objective.min_gain) - 1e-12, 1e-12);
  std::optional<Prospect> winner;
  double best_bid = -HUGE_VAL;
  for (size_t i = 0; i < points.size(); ++i) {
    const Belief belief = trust_runs || m_baseline.spread == 0 ? seen_advantage(points[i]) : beliefs[i];
    // Of equals, the one that changes least.
    const auto moved = std::inner_product(points[i].begin(), points[i].end(), m_incumbent.begin(), 0, std::plus(),
                                          std::not_equal_to());
    const double bid = belief.mean - belief.deviation / 2 - 1e-10 * moved;
    if (belief.chance_above(needed) < least_chance || bid <= best_bid) continue;
    best_bid = bid;
    winner = {points[i], rescues ? std::max(belief.mean, 1.0) : belief.mean};
  }
  if (winner && may_guess && !rescues && !m_model.follows_precedent()) winner->point = simplified(winner->point, tree);
  return winner;
}

// The top of the model near `point`. Under noise that is a better bet than any single run.
Point KnobSearch::climbed(Point point, const Tree& tree) {
  // A start that only just meets a limit must not excuse steps past it.
  const double least_viability = std::clamp(m_model.viability({point})[0], 0.85, k_safe) - 0.05;
  for (size_t round = 0; round < 4 + m_space.knob_count() * 3 / 2; ++round) {
    std::vector<Point> points{point};
    for (size_t i = 0; i < 64; ++i) points.push_back(m_space.vary(point, 1 + i % 2, true));
    const std::vector<Belief> beliefs = m_model.objective().at(points);
    const Values viability = m_model.viability(points);
    size_t best = 0;
    for (size_t i = 1; i < points.size(); ++i) {
      if (beliefs[i].mean > beliefs[best].mean && viability[i] >= least_viability && may_gate(points[i], tree))
        best = i;
    }
    point = points[best];
  }
  return point;
}

// Puts back each knob that the model says is only along for the ride.
Point KnobSearch::simplified(Point point, const Tree& tree) const {
  const Point whole = point;
  for (size_t knob = 0; knob < m_space.knob_count(); ++knob) {
    Point plainer = point;
    plainer[knob] = m_incumbent[knob];
    if (plainer == point || !may_gate(plainer, tree) || m_model.viability({plainer})[0] < k_safe) continue;
    const Belief worth = m_model.objective().above({point}, plainer)[0];
    const double lost = m_model.objective().above({whole}, plainer)[0].mean;
    if (lost < 0.25 * m_spec.objective.min_gain && worth.chance_above(0) < 0.9) point = plainer;
  }
  return point;
}

// With nothing new to try, more single runs of the doubtful settings are cheaper than gating each.
std::optional<Point> KnobSearch::contender(const Tree& tree) const {
  std::optional<Point> best;
  double best_hope = -HUGE_VAL;
  double sure_level = std::log1p(m_spec.objective.min_gain);
  for (const auto& [point, experience] : m_model.experiences()) {
    if (point.back() != m_incumbent.back() || experience.weight == 0) continue;
    const Belief belief = seen_advantage(point);
    // One spike can break a limit.
    const bool broke_limit_once =
        experience.excess > 0 && experience.screens == 1 && !experience.failed && m_model.has_noisy_limit();
    if (broke_limit_once && belief.mean > m_spec.objective.min_gain && is_allowed(point, tree)) return point;
    if (m_baseline.spread == 0 || !may_gate(point, tree)) continue;
    sure_level = std::max(sure_level, belief.mean - belief.deviation / 2);
    const double hope = belief.mean + 2 * belief.deviation;
    if (experience.screens >= k_most_screens_each || hope <= best_hope) continue;
    best_hope = hope;
    best = point;
  }
  return best_hope > sure_level ? best : std::nullopt;
}

}  // namespace arbor
