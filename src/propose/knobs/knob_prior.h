#pragma once

#include "knowledge/advice.h"
#include "propose/knobs/knob_space.h"
#include "stats/estimate.h"

namespace arbor {

// The landscape of an earlier campaign, as a trend under the present one's model. That model then only has to learn how
// the two differ. The trend is scaled by how well it predicts what is measured now, so a misleading one soon vanishes.
class KnobPrior {
 public:
  // At least two of `precedents` must have run, at points of `space`.
  static std::unique_ptr<KnobPrior> from(const std::vector<Precedent>& precedents, const KnobSpace& space,
                                         double noise);
  explicit KnobPrior(const std::vector<Axis>& axes) : m_objective(axes), m_failure(axes) {}

  void weigh_against(const std::vector<Observation>& measured, double noise);
  [[nodiscard]] bool misleads() const;

  [[nodiscard]] Values trend(std::vector<Point> points) const;
  [[nodiscard]] Values viability(std::vector<Point> points) const;
  // How far the present landscape is expected to be from the trend.
  [[nodiscard]] double doubt() const;

 private:
  [[nodiscard]] Values expected(std::vector<Point> points) const;

  Surrogate m_objective, m_failure;
  bool m_models_failure = false;
  double m_spread = 0;
  double m_scale = 1;
};

}  // namespace arbor
