#include "stats/estimate.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numbers>
#include <numeric>

namespace arbor {

double mean(std::span<const double> values) {
  return values.empty() ? 0 : std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double median(std::span<const double> values) {
  if (values.empty()) return 0;
  Values sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  return (sorted[sorted.size() / 2] + sorted[(sorted.size() - 1) / 2]) / 2;
}

double deviation(std::span<const double> values) {
  if (values.size() < 2 || all_equal(values)) return 0;
  const double centre = mean(values);
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  return std::sqrt(squares / static_cast<double>(values.size() - 1));
}

bool all_equal(std::span<const double> values) {
  return values.size() > 1 && std::ranges::all_of(values, [&](double value) {
           return std::abs(value - values[0]) <= 1e-12 * std::abs(values[0]);
         });
}

double Estimate::margin(double confidence) const {
  if (freedom < 1) return INFINITY;
  return error * boost::math::quantile(boost::math::students_t(freedom), (1 + confidence) / 2);
}

Estimate estimate(std::span<const double> values) {
  if (values.size() < 2) return {.centre = mean(values), .error = INFINITY};
  Values sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  const size_t cut = sorted.size() / 10;
  const size_t inner = sorted.size() - 2 * cut;
  const double centre = mean(std::span(sorted).subspan(cut, inner));
  const double lowest = sorted[cut];
  const double highest = sorted[cut + inner - 1];
  for (double& value : sorted) value = std::clamp(value, lowest, highest);
  const auto count = static_cast<double>(sorted.size());
  const double spread = deviation(sorted) * (count - 1) / static_cast<double>(inner - 1);
  return {
      .centre = centre, .error = spread / std::sqrt(count), .spread = spread, .freedom = static_cast<int>(inner) - 1};
}

double normal_density(double z) {
  return std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
}

double normal_below(double z) {
  return std::erfc(-z / std::numbers::sqrt2) / 2;
}

}  // namespace arbor
