#pragma once

#include <map>

#include "config/spec.h"
#include "propose/knobs/failure_model.h"
#include "propose/knobs/knob_prior.h"
#include "propose/knobs/knob_space.h"
#include "store/records.h"
#include "store/tree.h"

namespace arbor {

// What has been measured of one setting of the knobs.
struct Experience {
  double value = 0;   // on the scale of advantages: higher is better
  double weight = 0;  // how many runs `value` is worth; 0 if it never ran cleanly
  double excess = 0;  // past the limit that it breaks most; below zero if it meets all
  int screens = 0;
  int gatings = 0;
  NodeId gated_against = -1;
  NodeId latest = k_root;
  bool failed = false;
};

// Everything measured so far, and models fitted to it: of the objective, of the limits, and of failure.
class KnobModel {
 public:
  // The arguments must outlive it. `limits` are in the units that bench reports.
  KnobModel(const Spec& spec, const Baseline& baseline, std::vector<Limit> limits, KnobSpace& space);

  // Takes each finished node of `tree` once, in order.
  void tell(const Node& node, const Tree& tree);
  void fit();
  void start_from(const std::vector<Precedent>& precedents) {
    m_prior = KnobPrior::from(precedents, m_space, run_noise());
  }
  // Both as of the last fit.
  [[nodiscard]] bool follows_precedent() const { return m_prior && !m_prior->misleads(); }
  [[nodiscard]] bool was_misled() const { return m_prior && m_prior->misleads(); }

  [[nodiscard]] std::optional<Point> point_of(const Candidate& candidate) const;
  [[nodiscard]] const std::map<Point, Experience>& experiences() const { return m_experiences; }
  [[nodiscard]] bool meets_limits(const Experience& experience) const {
    return !experience.failed && experience.excess <= 1e-12;
  }
  [[nodiscard]] double run_noise() const;
  [[nodiscard]] bool has_noisy_limit() const;
  [[nodiscard]] bool has_seen_flakiness() const { return m_has_seen_flakiness; }

  [[nodiscard]] const Surrogate& objective() const { return m_objective; }
  [[nodiscard]] const FailureModel& failures() const { return m_failure; }
  Point mended(const Point& point, const Point& origin) { return m_failure.mended(point, origin); }
  [[nodiscard]] Values chances_within_limits(const std::vector<Point>& points) const;
  // The chance that each point runs cleanly and meets the limits.
  [[nodiscard]] Values viability(const std::vector<Point>& points) const;

 private:
  void measure(Experience& experience, const Metrics& metrics, double weight, std::optional<double> value = {}) const;

  const Spec& m_spec;
  const Baseline& m_baseline;
  std::vector<Limit> m_limits;
  KnobSpace& m_space;
  std::vector<Candidate> m_contexts;
  std::vector<Point> m_gated_breaches;
  std::map<Point, Experience> m_experiences;
  Surrogate m_objective, m_excess;
  FailureModel m_failure;
  std::unique_ptr<KnobPrior> m_prior;
  bool m_models_limits = false;
  bool m_has_seen_flakiness = false;
};

}  // namespace arbor
