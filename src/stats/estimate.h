#pragma once

#include <span>
#include <vector>

namespace arbor {

using Values = std::vector<double>;

// Of no values, each is zero.
double mean(std::span<const double> values);
double median(std::span<const double> values);
double deviation(std::span<const double> values);

// True for two or more values that are equal but for rounding.
bool all_equal(std::span<const double> values);

// Where a sample is centred: its mean without the outer tenths, so that a spike does not move it.
struct Estimate {
  double centre = 0;
  double error = 0;   // the standard error of `centre`; infinite for fewer than two values
  double spread = 0;  // of one value
  int freedom = 0;

  // Half the width of a two-sided interval (Tukey and McLaughlin, 1963).
  [[nodiscard]] double margin(double confidence = 0.95) const;
  [[nodiscard]] double low(double confidence = 0.95) const { return centre - margin(confidence); }
  [[nodiscard]] double high(double confidence = 0.95) const { return centre + margin(confidence); }
};

Estimate estimate(std::span<const double> values);

double normal_density(double z);
double normal_below(double z);

}  // namespace arbor
