#include "measure/lockstep.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"

namespace arbor {
namespace {

constexpr double k_shortest_run = 0.020;
constexpr double k_usual_slice = 0.020;
constexpr double k_shortest_slice = 0.004;
constexpr double k_least_busy = 0.97;  // of each core that it uses
constexpr double k_least_cost = 0.9;   // a side's time in lockstep, over its plain time
constexpr double k_most_cost = 1.25;

Values log_times(const Pairs& pairs, Sample Pair::*side) {
  Values logs;
  for (const Pair& pair : pairs) logs.push_back(std::log((pair.*side).wall));
  return logs;
}

Estimate log_ratio(const Pairs& pairs) {
  Values ratios;
  for (const Pair& pair : pairs) ratios.push_back(std::log(pair.incumbent.wall / pair.candidate.wall));
  return estimate(ratios);
}

double busy_cores(const Pairs& pairs, Sample Pair::*side) {
  Values shares;
  for (const Pair& pair : pairs) shares.push_back((pair.*side).cpu / (pair.*side).wall);
  return median(shares);
}

}  // namespace

std::string obstacle_to_lockstep(const Workload& workload) {
  const Objective& objective = workload.spec().objective;
  if (objective.metric != "time") return "it is only for the metric time";
  if (!objective.lockstep) return "it is turned off under [objective]";
  return workload.can_lockstep() ? "" : "it needs a sandbox with user namespaces, and without the network";
}

std::optional<Slices> plan_slices(const Pairs& plain, const Pairs& lockstep) {
  Slices slices;
  double shorter = INFINITY;
  for (const auto side : {&Pair::incumbent, &Pair::candidate}) {
    const double busy = busy_cores(plain, side);
    const double cores = std::max(1.0, std::ceil(busy - 0.015));  // or a helper thread would be made to wait
    const double seconds = std::exp(median(log_times(plain, side)));
    if (busy < k_least_busy * cores || seconds < k_shortest_run) return std::nullopt;
    slices.cores = std::max(slices.cores, static_cast<int>(cores));
    slices.most_seconds = std::max(slices.most_seconds, 5 * seconds + 1);
    shorter = std::min(shorter, seconds);
  }
  // In proportion to the two durations, so that neither side runs its end alone.
  const Estimate rough = log_ratio(plain);
  const double ratio = std::exp(!lockstep.empty()                ? log_ratio(lockstep).centre
                                : rough.low() * rough.high() > 0 ? rough.centre
                                                                 : 0);
  const double slice = std::clamp(shorter / 12, k_shortest_slice, k_usual_slice);
  slices.incumbent = slice * std::max(1.0, ratio);
  slices.candidate = slice * std::max(1.0, 1 / ratio);
  return slices;
}

bool ratios_disagree(const Pairs& plain, const Pairs& lockstep) {
  const Estimate rough = log_ratio(plain);
  const Estimate fine = log_ratio(lockstep);
  // Lockstep is known to understate a real gain a little, which is no reason to distrust it.
  const double tolerance = 0.01 + 0.1 * std::abs(fine.centre);
  return std::abs(rough.centre - fine.centre) > std::hypot(rough.margin(), fine.margin()) + tolerance;
}

std::optional<std::string> lockstep_doubt(const Pairs& plain, const Pairs& lockstep, double usual_spread) {
  if (!plan_slices(plain, lockstep)) return "one side is idle for part of its run";
  for (const auto side : {&Pair::incumbent, &Pair::candidate}) {
    const Values alone = log_times(plain, side);
    const Values sliced = log_times(lockstep, side);
    const double cost = median(sliced) - median(alone);
    const double spread = std::max(deviation(alone), usual_spread / 2);
    const double margin =
        2.5 * spread * std::sqrt(1.0 / static_cast<double>(alone.size()) + 1.0 / static_cast<double>(sliced.size()));
    if (cost + margin < std::log(k_least_cost) || cost - margin > std::log(k_most_cost)) {
      return fmt::format("one side took {:.2f} times its plain time in it", std::exp(cost));
    }
    if (busy_cores(lockstep, side) < 0.8 * busy_cores(plain, side)) return "one side was kept from its cores";
  }
  if (!ratios_disagree(plain, lockstep)) return std::nullopt;
  return fmt::format("it showed {} where plain runs showed {}", format_gain(std::expm1(log_ratio(lockstep).centre)),
                     format_gain(std::expm1(log_ratio(plain).centre)));
}

bool memory_differs(const Pairs& plain) {
  const double before = median(values_of(plain, &Pair::incumbent, "peak_memory"));
  const double after = median(values_of(plain, &Pair::candidate, "peak_memory"));
  return std::abs(after - before) > std::max(1e6, 0.1 * std::min(before, after));
}

}  // namespace arbor
