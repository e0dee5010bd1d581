#include "propose/knobs/knob_model.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace arbor {
namespace {

bool same_context(const Candidate& a, const Candidate& b) {
  return a.tree == b.tree && a.settings == b.settings;
}

}  // namespace

KnobModel::KnobModel(const Spec& spec, const Baseline& baseline, std::vector<Limit> limits, KnobSpace& space)
    : m_spec(spec),
      m_baseline(baseline),
      m_limits(std::move(limits)),
      m_space(space),
      m_objective(space.axes()),
      m_excess(space.axes()),
      m_failure(space, space.pick(SIZE_MAX)) {}

std::optional<Point> KnobModel::point_of(const Candidate& candidate) const {
  const auto context =
      std::ranges::find_if(m_contexts, [&](const Candidate& known) { return same_context(known, candidate); });
  if (context == m_contexts.end()) return std::nullopt;
  return m_space.point_of(candidate.knobs, static_cast<double>(context - m_contexts.begin()));
}

double KnobModel::run_noise() const {
  return std::max(m_baseline.spread, m_baseline.seed_spread) / std::numbers::sqrt2;
}

bool KnobModel::has_noisy_limit() const {
  return std::ranges::any_of(m_limits, [&](const Limit& limit) { return !m_baseline.exact.contains(limit.metric); });
}

void KnobModel::measure(Experience& experience, const Metrics& metrics, double weight,
                        std::optional<double> value) const {
  const std::string& name = m_spec.objective.metric;
  if (!metrics.contains(name) || weight <= 0) return;
  if (!value) {
    // The logarithm, carried on in a straight line where the metric comes near zero or passes it.
    const double usual = std::max({std::abs(m_baseline.metrics.at(name)), 5 * m_baseline.noise, 1e-300});
    const double ratio = std::clamp(metrics.at(name) / (usual > 1e-300 ? usual : 1), -1e9, 1e100);
    const double knee = m_baseline.is_difference ? INFINITY : 1e-3;
    value = m_baseline.is_difference ? ratio : ratio > knee ? std::log(ratio) : std::log(knee) + ratio - knee;
    if (m_spec.objective.goal == Goal::min) value = -*value;
  }
  double excess = -1;
  for (const Limit& limit : m_limits) {
    const double original = m_baseline.metrics.at(limit.metric);
    const double past = std::min(limit.excess(metrics.at(limit.metric), original), 2.0);
    excess = std::max(excess, limit.holds(metrics.at(limit.metric), original) ? past : std::max(past, 1e-6));
  }
  experience.weight += weight;
  experience.value += (*value - experience.value) * weight / experience.weight;
  // A second screen, made to find out whether a breach was a spike, replaces the first.
  const bool is_second_look = experience.excess > 0 && experience.weight == 2;
  experience.excess += (excess - experience.excess) * (is_second_look ? 1 : weight / experience.weight);
}

void KnobModel::tell(const Node& node, const Tree& tree) {
  const Verdict& verdict = *node.verdict;
  if (node.ended(Outcome::kept) && !point_of(node.candidate)) m_contexts.push_back(node.candidate);
  const auto point = point_of(node.candidate);
  const bool says_nothing =
      node.ended(Reason::out_of_budget) || node.ended(Reason::voided) || node.ended(Reason::conflict);
  if (!point || (says_nothing && verdict.metrics.empty()) || node.ended(Reason::no_effect)) return;
  if (!node.failed()) m_space.note_pairs(*point);
  Experience& experience = m_experiences[*point];
  experience.latest = node.id;
  const auto start = node.parent ? point_of(tree.at(node.incumbent()).candidate) : std::nullopt;
  if (node.ended(Reason::withdrawn)) {
    if (!start) return;
    if (experience.weight == 0) experience = {m_experiences[*start].value, 1, m_experiences[*start].excess};
    m_experiences[*start].gatings = INT16_MAX;
    return;
  }
  const bool gated = node.action.depth == Depth::gate && !says_nothing;
  experience.screens += gated ? 0 : 1;
  experience.gatings += gated ? 1 : 0;
  if (gated) experience.gated_against = node.parent ? node.incumbent() : -1;
  // One more run that happens to pass does not clear a setting; a whole comparison does.
  const bool passes_by_luck = experience.failed && !gated && !node.failed();
  m_has_seen_flakiness = m_has_seen_flakiness || passes_by_luck;
  experience.failed = passes_by_luck || node.failed() || node.ended(Reason::implausible) ||
                      node.ended(Reason::frozen_file) || node.ended(Reason::workload_changed) ||
                      (gated && node.ended(Reason::limit_broken));
  if (gated && node.ended(Reason::limit_broken) && has_noisy_limit()) m_gated_breaches.push_back(*point);
  if (!start || !verdict.effect || verdict.effect->is_difference)
    return measure(experience, verdict.metrics, verdict.plain_runs);

  // A comparison says how it differs from the incumbent, free of the machine's drift, and better than its plain runs
  // do.
  Experience& incumbent = m_experiences[*start];
  measure(incumbent, verdict.incumbent_metrics, verdict.plain_runs);
  const double precision = verdict.effect->pairs * std::pow(run_noise() / std::max(verdict.effect->spread, 1e-9), 2);
  measure(experience, verdict.metrics, std::clamp(precision, 1.0, 100.0), incumbent.value + verdict.effect->advantage);
}

void KnobModel::fit() {
  std::vector<const std::pair<const Point, Experience>*> in_order;
  in_order.reserve(m_experiences.size());
  for (const auto& entry : m_experiences) in_order.push_back(&entry);
  std::ranges::sort(in_order, {}, [](const auto* entry) { return entry->second.latest; });
  std::vector<Observation> values;
  std::vector<Observation> room;
  for (const auto* entry : in_order) {
    const auto& [point, experience] = *entry;
    if (experience.weight == 0) continue;
    values.push_back({point, experience.value, std::max(experience.weight, 1.0)});
    room.push_back({point, -experience.excess, values.back().weight});
  }
  if (m_prior) {
    m_prior->weigh_against(values, run_noise());
    m_objective.set_trend([this](const std::vector<Point>& points) { return m_prior->trend(points); },
                          m_prior->doubt());
  }
  (follows_precedent() ? m_prior->cushion() : Cushion(values)).apply_to(values);
  m_objective.fit(values, run_noise());
  m_models_limits = std::ranges::any_of(room, [](const Observation& one) { return one.value < -1e-12; });
  if (m_models_limits) m_excess.fit(room, has_noisy_limit() ? 0.05 : 0.005);

  Outcomes outcomes = follows_precedent() ? m_prior->outcomes() : Outcomes();
  for (const auto* entry : in_order) (entry->second.failed ? outcomes.failed : outcomes.passed).push_back(entry->first);
  m_failure.fit(outcomes);
}

Values KnobModel::chances_within_limits(const std::vector<Point>& points) const {
  Values chances(points.size(), 1);
  const std::vector<Belief> room = m_models_limits ? m_excess.at(points) : std::vector<Belief>();
  for (size_t i = 0; i < room.size(); ++i) chances[i] = std::max(room[i].chance_above(0), 1e-9);
  // Next to where the gate found a noisy limit broken, a single run that met it was probably luck.
  for (const Point& breach : m_gated_breaches) {
    const auto is_close = [](double a, double b) { return std::abs(a - b) < 0.04; };
    for (size_t i = 0; i < points.size(); ++i) {
      if (std::ranges::equal(points[i], breach, is_close)) chances[i] = std::min(chances[i], 0.5);
    }
  }
  return chances;
}

Values KnobModel::viability(const std::vector<Point>& points) const {
  Values chances = chances_within_limits(points);
  for (size_t i = 0; i < points.size(); ++i) chances[i] *= m_failure.chance_to_run(points[i]);
  return chances;
}

}  // namespace arbor
