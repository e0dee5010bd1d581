#pragma once

#include <random>

#include "propose/knobs/knob_space.h"

namespace arbor {

struct KnobCondition {
  size_t knob = 0;
  double low = 0, high = 0;  // positions

  [[nodiscard]] bool holds(const Point& point) const { return point[knob] >= low && point[knob] <= high; }
};

// Says how many of its conditions may hold at once.
struct KnobRule {
  std::vector<KnobCondition> conditions;
  int least = 0, most = 0;
  double odds = 0;               // before any failure is seen
  std::vector<size_t> explains;  // the failures that break it

  [[nodiscard]] int count(const Point& point) const;
  [[nodiscard]] bool allows(const Point& point) const;
};

// The latest come last.
struct Outcomes {
  std::vector<Point> passed, failed;
};

// Which settings of the knobs fail. Programs refuse settings by rule: a value is too large, two values clash, or
// exactly one of some switches must be on. A few failures fit many sets of such rules, so this holds a sample of those
// sets, drawn by how likely they are. A setting is as safe as the share of them that allow it.
class FailureModel {
 public:
  // `space` must outlive it.
  FailureModel(const KnobSpace& space, uint64_t seed) : m_space(space), m_random(seed) {}

  void fit(const Outcomes& outcomes);

  [[nodiscard]] double chance_to_run(const Point& point) const;
  // `point`, changed until one of the sets allows it. It was made from `origin`, which runs.
  Point mended(Point point, const Point& origin);

 private:
  const KnobSpace& m_space;
  std::vector<std::vector<KnobRule>> m_explanations;
  std::mt19937_64 m_random;
};

}  // namespace arbor
