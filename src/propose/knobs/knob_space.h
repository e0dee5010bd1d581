#pragma once

#include <random>
#include <unordered_map>

#include "config/knob.h"
#include "propose/knobs/surrogate.h"

namespace arbor {

// The settings of the user's knobs, as points. A point's last coordinate is its context: the sources and playbook
// settings under which the knobs were set.
class KnobSpace {
 public:
  KnobSpace(std::vector<Knob> knobs, uint64_t seed);

  [[nodiscard]] size_t knob_count() const { return m_knobs.size(); }
  [[nodiscard]] const std::vector<Axis>& axes() const { return m_axes; }
  [[nodiscard]] double levels(size_t knob) const;
  // Of a switch: a knob whose two values are 0 and 1, false and true, off and on, or no and yes.
  [[nodiscard]] std::optional<double> position_when_on(size_t knob) const;
  // How many settings there are in one context; infinite with a real-valued range.
  [[nodiscard]] double size() const;

  // Knobs that `values` lacks have their defaults. Nothing if a value is no longer among its knob's.
  [[nodiscard]] std::optional<Point> point_of(const KnobValues& values, double context) const;
  // The same for another campaign's values: a number that its knob lacks becomes the nearest that it has.
  [[nodiscard]] std::optional<Point> nearest_point(KnobValues values, double context) const;
  [[nodiscard]] KnobValues values_at(const Point& point) const;

  // Every setting in the context of `any`. For small spaces only.
  [[nodiscard]] std::vector<Point> all(const Point& any) const;
  // `point` with up to `count` knobs moved: mostly a little if `near`, else anywhere.
  Point vary(Point point, size_t count, bool near);
  // `point` with each ordered knob moved up or down by `reach` of its span, as far as it goes.
  Point shaken(Point point, double reach);
  // `point` with up to `count` of its choices drawn anew. A choice is a knob with no order, or at most three values.
  Point with_other_choices(Point point, size_t count);
  size_t pick(size_t choices);

  // Roughly how many knobs differ. Half of an ordered knob's span counts as one.
  [[nodiscard]] double distance(const Point& a, const Point& b) const;

  // Which pairs of values have run cleanly together. A range counts as six values.
  void note_pairs(const Point& point);
  // A value that has never run at all counts as many.
  [[nodiscard]] int new_pairs(const Point& point) const;
  // How seldom the values in which `point` differs from `from` have met; 0 once they all have often.
  [[nodiscard]] double rarity(const Point& point, const Point& from) const;

 private:
  [[nodiscard]] bool is_ordered(size_t knob) const { return m_axes[knob] != Axis::category; }
  [[nodiscard]] double position(size_t knob, double level_or_value) const;
  [[nodiscard]] double position_of_level(size_t knob, size_t level) const;
  [[nodiscard]] double value_in_range(size_t knob, double position) const;
  [[nodiscard]] std::vector<uint64_t> pairs_in(const Point& point, const Point* unlike = nullptr) const;

  std::vector<Knob> m_knobs;
  std::vector<Axis> m_axes;
  std::mt19937_64 m_random;
  std::unordered_map<uint64_t, int> m_meetings;  // by pair of values
};

}  // namespace arbor
