#include "propose/agent/growth.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <cmath>

namespace arbor {

Strings steep_growths(const Metrics& costs) {
  constexpr double k_steep = 1.35;  // sorting stays below this
  std::map<std::string, std::map<double, double>> families;
  for (const auto& [name, cost] : costs) {
    std::string stem;
    std::string unit;
    if (double size = 0; RE2::FullMatch(name, R"((.*?)(\d{1,12})(/\D*))", &stem, &size, &unit) && size > 0 && cost > 0)
      families[stem.append("N").append(unit)][size] = cost;
  }
  Strings lines;
  for (const auto& [family, by_size] : families) {
    const auto [small, cheap] = *by_size.begin();
    const auto [large, dear] = *by_size.rbegin();
    if (const double power = std::log(dear / cheap) / std::log(large / small); large >= 3 * small && power > k_steep)
      lines.push_back(
          fmt::format("{} grows as N to the power {:.1f}, from N = {} to {}. Find out why: it is worse for "
                      "larger inputs than the profile shows.",
                      excerpt(family, 80), power, small, large));
  }
  return lines;
}

}  // namespace arbor
