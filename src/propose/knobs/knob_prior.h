#pragma once

#include "knowledge/advice.h"
#include "propose/knobs/failure_model.h"
#include "stats/estimate.h"

namespace arbor {

// The landscape of an earlier campaign, as a trend under the present one's model. That model then only has to learn how
// the two differ. The trend is scaled by how well it predicts what is measured now, so a misleading one soon vanishes.
class KnobPrior {
 public:
  // At least two of `precedents` must have run, at points of `space`.
  static std::unique_ptr<KnobPrior> from(const std::vector<Precedent>& precedents, const KnobSpace& space,
                                         double noise);
  KnobPrior(const std::vector<Axis>& axes, std::vector<Observation> ran, Outcomes outcomes, double noise);

  void weigh_against(std::vector<Observation> measured, double noise);
  [[nodiscard]] bool misleads() const;

  [[nodiscard]] Values trend(std::vector<Point> points) const;
  // The one that the trend was fitted with.
  [[nodiscard]] const Cushion& cushion() const { return m_cushion; }
  [[nodiscard]] const Outcomes& outcomes() const { return m_outcomes; }
  // How far the present landscape is expected to be from the trend.
  [[nodiscard]] double doubt() const;

 private:
  [[nodiscard]] Values expected(std::vector<Point> points) const;

  Surrogate m_objective;
  Cushion m_cushion;
  Outcomes m_outcomes;
  double m_spread = 0;
  double m_scale = 1;
};

}  // namespace arbor
