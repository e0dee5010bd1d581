#pragma once

#include <cmath>
#include <functional>
#include <memory>
#include <vector>

#include "stats/estimate.h"

namespace arbor {

// One coordinate for each axis: a position from 0 to 1, or the number of a category.
using Point = std::vector<double>;

enum class Axis {
  range,  // near positions behave alike
  steps,  // mostly so, but each value may also have a quirk of its own
  category,
};

struct Observation {
  Point point;
  double value = 0;
  double weight = 1;  // how many runs it is worth
};

struct Belief {
  double mean = 0;
  double deviation = 0;

  [[nodiscard]] double chance_above(double level) const;
  [[nodiscard]] double expected_excess(double level) const;
};

// Draws in the worse half of some values, so that a setting which is a thousand times too slow does not drown the
// differences among the good ones. The better half keeps its scale, and so does all above `highest`.
class Cushion {
 public:
  explicit Cushion(const std::vector<Observation>& observations, double highest = HUGE_VAL);
  void apply_to(std::vector<Observation>& observations) const;

 private:
  double m_knee = 0, m_width = 1;
};

// A Gaussian process. Its kernel is a sum with one term for each axis, which learns main effects from few runs, plus a
// product over the axes for their interactions, and one term for each of a few pairs of axes that interact most. Which
// axes matter is learnt by maximising the likelihood.
class Surrogate {
 public:
  explicit Surrogate(std::vector<Axis> axes);
  ~Surrogate();

  // `noise` is a first guess at the deviation of one run; 0 if runs repeat exactly. Past 250 observations it keeps the
  // best, the surest and the latest, so that its cost does not grow.
  // `thorough` is for a model that is fitted only once, and so has to tune for longer.
  void fit(const std::vector<Observation>& observations, double noise, bool thorough = false);
  // From the next fit on, it models only the difference from `trend`, and takes that to be at least `doubt` in size.
  void set_trend(std::function<std::vector<double>(const std::vector<Point>&)> trend, double doubt);
  // Much cheaper than at(), and without the trend.
  [[nodiscard]] std::vector<double> means(const std::vector<Point>& points) const;

  [[nodiscard]] std::vector<Belief> at(const std::vector<Point>& points) const;
  // The value at each of `points` less that at `origin`.
  [[nodiscard]] std::vector<Belief> above(const std::vector<Point>& points, const Point& origin) const;

 private:
  struct Model;
  std::unique_ptr<Model> m_model;
};

}  // namespace arbor
