#include "stats/two_sided.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace arbor {
namespace {

// Each is about 30% after the one before.
constexpr std::array<size_t, 23> k_looks{6,   8,   10,  13,  17,  22,  29,  38,  49,   64,   83,  108,
                                         140, 182, 237, 308, 400, 520, 676, 879, 1143, 1486, 1932};
constexpr double k_error_rate = 0.01;

}  // namespace

std::string name_of(Difference difference) {
  return Strings{"undecided", "same", "faster", "slower"}.at(static_cast<size_t>(difference));
}

bool is_scheduled_look(size_t pairs) {
  return std::ranges::binary_search(k_looks, pairs);
}

bool is_past_last_look(size_t pairs) {
  return pairs >= k_looks.back();
}

double confidence_of_each_look(size_t tests) {
  return 1 - k_error_rate / static_cast<double>((k_looks.size() + 1) * tests);
}

Difference difference_in(const Advantages& advantages, double min_gain, double confidence) {
  constexpr double k_rounding = 1e-12;
  const double upper = k_rounding + (advantages.is_difference ? min_gain : std::log1p(min_gain));
  const double lower = -k_rounding + (advantages.is_difference ? -min_gain : std::log1p(-std::min(min_gain, 1.0)));
  const Estimate seen = estimate(advantages.values);
  const double margin = seen.margin(confidence);
  if (seen.centre - margin >= lower && seen.centre + margin <= upper) return Difference::same;
  if (seen.centre - margin > 0 && seen.centre > upper) return Difference::faster;
  if (seen.centre + margin < 0 && seen.centre < lower) return Difference::slower;
  return Difference::undecided;
}

}  // namespace arbor
