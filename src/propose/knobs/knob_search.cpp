#include "propose/knobs/knob_search.h"

#include <algorithm>
#include <set>
#include <utility>

namespace arbor {

KnobSearch::KnobSearch(const Spec& spec, const Baseline& baseline, std::vector<Limit> limits, uint64_t seed)
    : m_spec(spec),
      m_baseline(baseline),
      m_space(spec.knobs, seed),
      m_model(spec, baseline, std::move(limits), m_space) {}

void KnobSearch::tell(const Node& node, const Tree& tree) {
  m_model.tell(node, tree);
  m_is_fitted = false;
  if (node.ended(Outcome::kept)) {
    m_incumbent = m_model.point_of(node.candidate).value_or(m_incumbent);
    m_planned.clear();
    m_unusable_winners = 0;
  }
  if (node.action.origin != Origin::knob_model) return;
  const bool gated = node.action.depth == Depth::gate;
  m_screens += gated ? 0 : 1;
  // After a winner that turned out to be wrong, the runner-up is due at once.
  if (gated && node.verdict->effect) m_screens_since_gate = 0;
  if (!gated) ++m_screens_since_gate;
  if (gated && (node.failed() || node.ended(Reason::limit_broken))) ++m_unusable_winners;
}

void KnobSearch::advise(const Advice& advice) {
  m_model.start_from(advice.precedents);
  m_is_fitted = false;
  m_known_crashes = advice.crashes;
  if (!advice.best_knobs.empty()) m_earlier_best = m_space.nearest_point(advice.best_knobs, 0);
}

void KnobSearch::expect(const std::vector<const Node*>& pending) {
  m_pending.clear();
  m_awaits_gate = false;
  for (const Node* node : pending) {
    const auto point = node->action.origin == Origin::knob_model ? m_model.point_of(node->candidate) : std::nullopt;
    if (point) m_pending.insert(*point);
    m_awaits_gate = m_awaits_gate || (point && node->action.depth == Depth::gate);
  }
}

std::optional<Proposal> KnobSearch::ask(const Tree& tree, const Headroom& room) {
  if (m_space.size() < 2 || m_incumbent.empty()) return std::nullopt;
  std::erase_if(m_planned, [&](const Prospect& prospect) { return !is_fresh(prospect.point, tree); });
  const bool last_chance = is_last_chance(tree, room);
  // Blind screens teach less than those that the model chooses, so the number under way grows with what it knows.
  if (!m_pending.empty() && (last_chance || std::ssize(m_pending) >= std::max(8, m_screens / 2))) return std::nullopt;
  if (m_planned.empty() || last_chance) {
    const bool is_due = last_chance || is_gate_due(tree, room);
    const auto winner = is_due || std::isfinite(room.wanted)
                            ? promotion(tree, last_chance ? 0.3 : 0.8, is_due ? Basis::model : Basis::model_of_screened)
                            : std::nullopt;
    if (winner && !m_awaits_gate && (is_due || winner->merit > room.wanted)) {
      Proposal promoted = proposal(*winner, Depth::gate, room);
      promoted.urgent = last_chance;
      return promoted;
    }
    if (m_planned.empty()) plan_screens(tree, room);
  }
  // A small space soon has only hopeless settings left. They may hide a valley, but the leaders need more runs too.
  const bool is_plan_hopeless = m_planned.empty() || (m_space.size() <= k_small_space && m_screens % 3 != 0 &&
                                                      m_planned.front().merit < 0.02 * m_model.run_noise());
  if (const auto point = is_plan_hopeless && m_pending.empty() && !last_chance ? contender(tree) : std::nullopt)
    return proposal({*point, seen_advantage(*point).expected_excess(0)}, Depth::screen, room);
  // A last candidate that was only screened could never be kept.
  if (!m_planned.empty()) {
    Proposal next = proposal(m_planned.front(), room.candidates <= 1 ? Depth::gate : Depth::screen, room);
    next.tests_constraint = !is_allowed(m_planned.front().point, tree);
    if (next.tests_constraint) next.action.title.insert(0, "Test a constraint with ");
    return next;
  }
  if (!m_pending.empty()) return std::nullopt;
  if (const auto winner = promotion(tree, 0.2, Basis::own_runs)) return proposal(*winner, Depth::gate, room);
  // With nothing gained anywhere else, the crashes of other campaigns are worth measuring again.
  if (m_known_crashes.empty() || !tree.keeps().empty() || last_chance) return std::nullopt;
  m_known_crashes.clear();
  return ask(tree, room);
}

bool KnobSearch::is_fresh(const Point& point, const Tree& tree) const {
  return !m_model.experiences().contains(point) && !m_pending.contains(point) && is_allowed(point, tree, true);
}

bool KnobSearch::is_allowed(const Point& point, const Tree& tree, bool may_test) const {
  if (tree.constraints().empty() && m_known_crashes.empty()) return true;
  const Traits traits = traits_of(m_space.values_at(point), tree.best().candidate.settings);
  const auto binds = [&](const Constraint& constraint) {
    return constraint.forbids(traits) && !(may_test && is_test_of(constraint, point, tree));
  };
  return std::ranges::none_of(tree.constraints(), binds) && !is_forbidden(traits, m_known_crashes);
}

// A switch that crashed may only need another one to give way, as `point` does where the crashes did not.
bool KnobSearch::is_test_of(const Constraint& constraint, const Point& point, const Tree& tree) const {
  constexpr double k_least_chance = 0.1;
  std::vector<size_t> blamed;
  std::vector<size_t> others;
  for (size_t knob = 0; knob < m_space.knob_count(); ++knob) {
    const bool is_blamed = std::ranges::count(constraint.conditions, m_spec.knobs[knob].name, &Condition::name) > 0;
    if (m_space.position_when_on(knob)) (is_blamed ? blamed : others).push_back(knob);
  }
  const auto gives_way = [&](NodeId id) {
    const auto crash = tree.at(id).ended(Reason::bench_failed) ? m_model.point_of(tree.at(id).candidate) : std::nullopt;
    return crash && std::ranges::any_of(others, [&](size_t knob) { return point[knob] != (*crash)[knob]; });
  };
  return !constraint.is_users && !blamed.empty() && std::ranges::all_of(constraint.evidence, gives_way) &&
         m_model.failures().chance_to_run(point) >= k_least_chance;
}

void KnobSearch::refit() {
  if (!std::exchange(m_is_fitted, true)) m_model.fit();
  if (m_model.was_misled()) m_known_crashes.clear();
}

// The best allowed settings that met the limits in the present context, best first. Where one run can meet a limit by
// luck, the model must also give them `least_chance` of meeting it on average.
std::vector<Point> KnobSearch::leaders(size_t count, double least_chance, const Tree& tree) const {
  std::vector<std::pair<double, const Point*>> seen;
  for (const auto& [point, experience] : m_model.experiences()) {
    if (point.back() != m_incumbent.back() || experience.weight == 0 || !m_model.meets_limits(experience)) continue;
    seen.emplace_back(-experience.value, &point);
  }
  std::ranges::stable_sort(seen, {}, &std::pair<double, const Point*>::first);
  const size_t most = count + (m_model.has_noisy_limit() ? 100 : 20);
  std::vector<Point> points;
  for (auto entry = seen.begin(); entry != seen.end() && points.size() < most; ++entry) {
    if (*entry->second == m_incumbent || is_allowed(*entry->second, tree)) points.push_back(*entry->second);
  }
  if (m_model.has_noisy_limit()) {
    const Values chances = m_model.chances_within_limits(points);
    std::vector<Point> likely;
    for (size_t i = 0; i < points.size(); ++i) {
      if (chances[i] >= least_chance) likely.push_back(points[i]);
    }
    points = likely;
  }
  if (m_baseline.spread > 0) {  // one run may be luck, which the model smooths away
    const std::vector<Belief> beliefs = m_model.objective().at(points);
    std::multimap<double, Point, std::greater<>> by_belief;
    for (size_t i = 0; i < points.size(); ++i) by_belief.emplace(beliefs[i].mean, points[i]);
    std::ranges::transform(by_belief, points.begin(), [](const auto& entry) { return entry.second; });
  }
  points.resize(std::min(points.size(), count));
  return points;
}

Proposal KnobSearch::proposal(const Prospect& prospect, Depth depth, const Headroom& room) const {
  const KnobValues before = m_space.values_at(m_incumbent);
  Action action{.origin = Origin::knob_model, .depth = depth, .change = {.knobs = m_space.values_at(prospect.point)}};
  std::erase_if(action.change.knobs, [&](const auto& knob) { return before.at(knob.first) == knob.second; });
  action.title = describe(action.change.knobs);
  std::set<std::string> layers;
  for (const auto& [name, value] : action.change.knobs) layers.insert(m_spec.find_knob(name)->layer);
  action.category = layers.size() == 1 && !layers.begin()->empty() ? *layers.begin() : "knobs";
  return {action, prospect.merit, m_baseline.run_seconds * (depth == Depth::gate ? room.runs_per_keep : 1)};
}

}  // namespace arbor
