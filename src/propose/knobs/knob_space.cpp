#include "propose/knobs/knob_space.h"

#include <algorithm>
#include <cmath>

namespace arbor {

KnobSpace::KnobSpace(std::vector<Knob> knobs, uint64_t seed) : m_knobs(std::move(knobs)), m_random(seed) {
  for (const Knob& knob : m_knobs)
    m_axes.push_back(knob.range ? Axis::range : knob.is_ordered() ? Axis::steps : Axis::category);
  m_axes.push_back(Axis::category);
}

double KnobSpace::levels(size_t knob) const {
  const auto& range = m_knobs[knob].range;
  if (!range) return static_cast<double>(m_knobs[knob].values.size());
  return range->integer ? range->high - range->low + 1 : INFINITY;
}

std::optional<double> KnobSpace::position_when_on(size_t knob) const {
  if (levels(knob) != 2) return std::nullopt;
  const Knob& own = m_knobs[knob];
  for (const auto& [off, on] : {std::pair{"0", "1"}, {"false", "true"}, {"off", "on"}, {"no", "yes"}}) {
    if (own.accept(off) && own.accept(on)) return own.range || own.values[1].text == own.accept(on) ? 1 : 0;
  }
  return std::nullopt;
}

double KnobSpace::size() const {
  double size = 1;
  for (size_t knob = 0; knob < m_knobs.size(); ++knob) size *= levels(knob);
  return size;
}

double KnobSpace::position(size_t knob, double level_or_value) const {
  const auto& range = m_knobs[knob].range;
  if (!range) return level_or_value / std::max(levels(knob) - 1, 1.0);
  if (range->log) return std::log(level_or_value / range->low) / std::log(range->high / range->low);
  return (level_or_value - range->low) / (range->high - range->low);
}

double KnobSpace::position_of_level(size_t knob, size_t level) const {
  return position(knob, static_cast<double>(level) + (m_knobs[knob].range ? m_knobs[knob].range->low : 0));
}

double KnobSpace::value_in_range(size_t knob, double position) const {
  const KnobRange& range = *m_knobs[knob].range;
  double value =
      range.log ? range.low * std::pow(range.high / range.low, position) : std::lerp(range.low, range.high, position);
  if (const double initial = KnobValue{m_knobs[knob].initial}.number(); position == this->position(knob, initial))
    return initial;
  // Three or four digits are all that a measurement can tell apart, and read better.
  const double digits = range.integer ? 0 : 3 - std::floor(std::log10(range.log ? value : range.high - range.low));
  value = digits >= 0 ? std::round(value * std::pow(10, digits)) / std::pow(10, digits)
                      : std::round(value / std::pow(10, -digits)) * std::pow(10, -digits);
  return std::clamp(value, range.low, range.high) + 0.0;
}

std::optional<Point> KnobSpace::point_of(const KnobValues& values, double context) const {
  Point point;
  for (const Knob& knob : m_knobs) {
    const auto given = values.find(knob.name);
    const auto text = knob.accept(given == values.end() ? knob.initial : given->second);
    if (!text) return std::nullopt;
    const auto level = std::ranges::find(knob.values, *text, &KnobValue::text) - knob.values.begin();
    point.push_back(position(point.size(), knob.range ? KnobValue{*text}.number() : static_cast<double>(level)));
  }
  point.push_back(context);
  return point;
}

std::optional<Point> KnobSpace::nearest_point(KnobValues values, double context) const {
  for (const Knob& knob : m_knobs) {
    const auto given = values.find(knob.name);
    if (given == values.end() || knob.accept(given->second) || !knob.is_ordered()) continue;
    const double wanted = KnobValue{given->second}.number();
    const auto distance = [&](const KnobValue& value) { return std::abs(value.number() - wanted); };
    given->second = knob.range ? real_text(std::clamp(knob.range->integer ? std::round(wanted) : wanted,
                                                      knob.range->low, knob.range->high))
                               : std::ranges::min(knob.values, {}, distance).text;
  }
  return point_of(values, context);
}

KnobValues KnobSpace::values_at(const Point& point) const {
  KnobValues values;
  for (size_t i = 0; i < m_knobs.size(); ++i) {
    const Knob& knob = m_knobs[i];
    if (!knob.range) {
      values[knob.name] = knob.values[static_cast<size_t>(std::lround(point[i] * (levels(i) - 1)))].text;
    } else {
      const double value = value_in_range(i, point[i]);
      values[knob.name] = knob.range->integer ? std::to_string(std::llround(value)) : real_text(value);
    }
  }
  return values;
}

std::vector<Point> KnobSpace::all(const Point& any) const {
  std::vector<Point> points;
  for (size_t number = 0; static_cast<double>(number) < size(); ++number) {
    Point& point = points.emplace_back(any);
    for (size_t knob = 0, rest = number; knob < m_knobs.size(); ++knob) {
      const auto count = static_cast<size_t>(levels(knob));
      point[knob] = position_of_level(knob, rest % count);
      rest /= count;
    }
  }
  return points;
}

size_t KnobSpace::pick(size_t choices) {
  return m_random() % choices;
}

Point KnobSpace::vary(Point point, size_t count, bool near) {
  for (size_t moved = 0; moved < count; ++moved) {
    const size_t knob = count >= m_knobs.size() ? moved % m_knobs.size() : pick(m_knobs.size());
    const bool small_step = near && is_ordered(knob) && pick(3) > 0;
    if (m_knobs[knob].range) {
      const double place = small_step ? std::normal_distribution(point[knob], pick(2) == 0 ? 0.04 : 0.2)(m_random)
                                      : std::uniform_real_distribution(-0.05, 1.05)(m_random);  // ends are often best
      point[knob] = position(knob, value_in_range(knob, std::clamp(place, 0.0, 1.0)));
    } else if (near && levels(knob) == 2) {
      point[knob] = 1 - point[knob];
    } else {
      const double last = levels(knob) - 1;
      const double level = small_step ? std::round(point[knob] * last) + (pick(2) == 0 ? 1 : -1)
                                      : static_cast<double>(pick(m_knobs[knob].values.size()));
      point[knob] = position(knob, std::clamp(level, 0.0, last));
    }
  }
  return point;
}

Point KnobSpace::shaken(Point point, double reach) {
  for (size_t knob = 0; knob < m_knobs.size(); ++knob) {
    if (!is_ordered(knob)) continue;
    const double place = std::clamp(point[knob] + (pick(2) == 0 ? reach : -reach), 0.0, 1.0);
    point[knob] =
        position(knob, m_knobs[knob].range ? value_in_range(knob, place) : std::round(place * (levels(knob) - 1)));
  }
  return point;
}

Point KnobSpace::with_other_choices(Point point, size_t count) {
  std::vector<size_t> choices;
  for (size_t knob = 0; knob < m_knobs.size(); ++knob) {
    if (!is_ordered(knob) || levels(knob) <= 3) choices.push_back(knob);
  }
  if (choices.size() < 2) return point;
  std::ranges::shuffle(choices, m_random);
  choices.resize(std::min(count, choices.size()));
  for (const size_t knob : choices) point[knob] = position_of_level(knob, pick(static_cast<size_t>(levels(knob))));
  return point;
}

double KnobSpace::distance(const Point& a, const Point& b) const {
  double sum = 0;
  for (size_t knob = 0; knob < m_knobs.size(); ++knob) {
    if (a[knob] != b[knob]) sum += is_ordered(knob) ? std::min(2 * std::abs(a[knob] - b[knob]), 1.0) : 1;
  }
  return sum;
}

std::vector<uint64_t> KnobSpace::pairs_in(const Point& point, const Point* unlike) const {
  std::vector<uint64_t> values;
  for (size_t knob = 0; knob < m_knobs.size(); ++knob) {
    if (unlike != nullptr && point[knob] == (*unlike)[knob]) continue;
    const double last = (m_knobs[knob].range ? std::min(levels(knob), 6.0) : levels(knob)) - 1;
    values.push_back(knob << 16 | static_cast<uint64_t>(std::lround(point[knob] * last)));
  }
  std::vector<uint64_t> pairs;
  for (size_t a = 0; a < values.size(); ++a) {
    for (size_t b = a; b < values.size(); ++b) pairs.push_back(values[a] << 32 | values[b]);
  }
  return pairs;
}

void KnobSpace::note_pairs(const Point& point) {
  for (const uint64_t pair : pairs_in(point)) ++m_meetings[pair];
}

int KnobSpace::new_pairs(const Point& point) const {
  constexpr int k_new_value = 50;
  int count = 0;
  for (const uint64_t pair : pairs_in(point)) {
    const bool is_one_value = pair >> 32 == (pair & UINT32_MAX);
    if (!m_meetings.contains(pair)) count += is_one_value ? k_new_value : 1;
  }
  return count;
}

double KnobSpace::rarity(const Point& point, const Point& from) const {
  constexpr int k_often = 24;
  double sum = 0;
  for (const uint64_t pair : pairs_in(point, &from)) {
    const auto known = m_meetings.find(pair);
    const int meetings = known == m_meetings.end() ? 0 : known->second;
    if (meetings < k_often) sum += std::pow(1.0 + meetings, -2);
  }
  return sum;
}

}  // namespace arbor
