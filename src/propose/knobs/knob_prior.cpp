#include "propose/knobs/knob_prior.h"

#include <algorithm>
#include <cmath>

namespace arbor {

std::unique_ptr<KnobPrior> KnobPrior::from(const std::vector<Precedent>& precedents, const KnobSpace& space,
                                           double noise) {
  std::vector<Observation> ran;
  std::vector<Observation> all;
  Values values;
  for (const Precedent& precedent : precedents) {
    const auto point = space.nearest_point(precedent.knobs, precedent.context);
    if (!point) continue;
    all.push_back({*point, precedent.weight > 0 ? 0.0 : 1.0});
    if (precedent.weight == 0) continue;
    ran.push_back({*point, precedent.value, precedent.weight});
    values.push_back(precedent.value);
  }
  if (ran.size() < 2) return nullptr;
  auto prior = std::make_unique<KnobPrior>(space.axes());
  prior->m_objective.fit(ran, noise, true);
  prior->m_spread = deviation(values);
  prior->m_models_failure = all.size() > ran.size();
  if (prior->m_models_failure) prior->m_failure.fit(all, 0.15);
  return prior;
}

Values KnobPrior::expected(std::vector<Point> points) const {
  for (Point& point : points) point.back() = 0;
  return m_objective.means(points);
}

// The slope of what is measured over what was expected, pulled towards 1 while there is little to go by.
void KnobPrior::weigh_against(const std::vector<Observation>& measured, double noise) {
  std::map<double, std::vector<const Observation*>> by_context;
  for (const Observation& observation : measured) by_context[observation.point.back()].push_back(&observation);
  double products = 2 * noise * noise + 0.01 * m_spread * m_spread + 1e-9;
  double squares = products;
  for (const auto& [context, observations] : by_context) {
    std::vector<Point> points;
    for (const Observation* observation : observations) points.push_back(observation->point);
    const Values guesses = expected(points);
    const double centre = mean(guesses);
    for (size_t i = 0; i < guesses.size(); ++i) {
      products += (guesses[i] - centre) * observations[i]->value;
      squares += (guesses[i] - centre) * (guesses[i] - centre);
    }
  }
  m_scale = std::clamp(products / squares, 0.0, 2.0);
}

bool KnobPrior::misleads() const {
  return m_scale < 0.2;
}

double KnobPrior::doubt() const {
  return misleads() ? 0 : 0.35 * m_scale * m_spread;
}

Values KnobPrior::trend(std::vector<Point> points) const {
  Values values = misleads() ? Values(points.size()) : expected(std::move(points));
  for (double& value : values) value *= m_scale;
  return values;
}

Values KnobPrior::viability(std::vector<Point> points) const {
  for (Point& point : points) point.back() = 0;
  Values chances = m_models_failure && !misleads() ? m_failure.means(points) : Values(points.size());
  for (double& chance : chances) chance = std::clamp(1 - chance, 0.1, 1.0);
  return chances;
}

}  // namespace arbor
