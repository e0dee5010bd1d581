#include "propose/knobs/knob_prior.h"

#include <algorithm>
#include <cmath>

namespace arbor {

std::unique_ptr<KnobPrior> KnobPrior::from(const std::vector<Precedent>& precedents, const KnobSpace& space,
                                           double noise) {
  std::vector<Observation> ran;
  Outcomes outcomes;
  for (const Precedent& precedent : precedents) {
    const auto point = space.nearest_point(precedent.knobs, precedent.context);
    if (!point) continue;
    (precedent.weight > 0 ? outcomes.passed : outcomes.failed).push_back(*point);
    if (precedent.weight > 0) ran.push_back({*point, precedent.value, precedent.weight});
  }
  return ran.size() < 2 ? nullptr : std::make_unique<KnobPrior>(space.axes(), ran, outcomes, noise);
}

// Gains over the baseline are not cushioned, or a related task that gains a little less would seem to gain nothing.
KnobPrior::KnobPrior(const std::vector<Axis>& axes, std::vector<Observation> ran, Outcomes outcomes, double noise)
    : m_objective(axes), m_cushion(ran, 0), m_outcomes(std::move(outcomes)) {
  m_cushion.apply_to(ran);
  m_objective.fit(ran, noise, true);
  Values values;
  for (const Observation& observation : ran) values.push_back(observation.value);
  m_spread = deviation(values);
}

Values KnobPrior::expected(std::vector<Point> points) const {
  for (Point& point : points) point.back() = 0;
  return m_objective.means(points);
}

// The slope of what is measured over what was expected, pulled towards 1 while there is little to go by.
void KnobPrior::weigh_against(std::vector<Observation> measured, double noise) {
  m_cushion.apply_to(measured);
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
  return m_scale < 0.4;
}

double KnobPrior::doubt() const {
  return misleads() ? 0 : 0.7 * m_scale * m_spread;
}

Values KnobPrior::trend(std::vector<Point> points) const {
  Values values = misleads() ? Values(points.size()) : expected(std::move(points));
  for (double& value : values) value *= m_scale;
  return values;
}

}  // namespace arbor
