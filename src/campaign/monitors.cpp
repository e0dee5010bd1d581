#include "campaign/monitors.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/units.h"
#include "stats/estimate.h"

namespace arbor {

std::optional<Alarm> DiskWatch::tell(double free_bytes, double steps_left) {
  constexpr size_t k_steps = 5;
  constexpr double k_least_drop = 200'000;
  constexpr double k_horizon = 300;  // steps: on a shared disk, a trend says little beyond that
  m_free.push_back(free_bytes);
  if (m_free.size() > k_steps + 1) m_free.pop_front();
  Values drops;
  for (size_t i = 1; i < m_free.size(); ++i) drops.push_back(m_free[i - 1] - m_free[i]);
  // The first builds fill checkouts once. A leak goes on at every step.
  const double drop = median(drops);
  if (drops.size() < 3 || drop < k_least_drop || drops.back() < k_least_drop) return std::nullopt;
  const bool must_stop = free_bytes < 3 * drop;
  const bool will_fill = free_bytes < drop * std::min(steps_left, k_horizon) && drops.size() == k_steps;
  if (!must_stop && (!will_fill || std::exchange(m_has_warned, true))) return std::nullopt;
  return Alarm{fmt::format("the disk of {} is filling: {} are free, and each candidate takes about {}. Free some "
                           "space, or find what writes there",
                           m_folder, format_bytes(free_bytes), format_bytes(drop)),
               must_stop};
}

std::optional<Alarm> DriftWatch::tell(const Node& node) {
  constexpr size_t k_compared = 3;
  constexpr double k_least_drift = 1.5;  // a shared machine's spells are smaller
  if (!node.parent || !node.action.kernel.empty() || node.verdict->incumbent_metrics.empty()) return std::nullopt;
  if (std::exchange(m_incumbent, node.incumbent()) != node.incumbent()) m_seen.clear();
  for (const std::string& name : std::set{m_objective.metric, std::string("peak_memory")}) {
    if (!node.verdict->incumbent_metrics.contains(name)) continue;
    Values& seen = m_seen[name];
    seen.push_back(node.verdict->incumbent_metrics.at(name));
    if (seen.size() > 2 * k_compared) seen.erase(seen.begin() + k_compared);
    if (seen.size() < 2 * k_compared || std::ranges::min(seen) <= 0) continue;
    const double first = median(std::span(seen).first(k_compared));
    const double last = median(std::span(seen).last(k_compared));
    const bool is_memory = name == "peak_memory";
    const double worsening = is_memory || m_objective.goal == Goal::min ? last / first : first / last;
    if (worsening < k_least_drift || (is_memory && last - first < 5e7) || !m_warned.insert(name).second) continue;
    return Alarm{
        fmt::format("{} of the unchanged best version has drifted from {:.4g} to {:.4g}. Comparisons stay fair, as "
                    "they are paired. "
                    "Look for other load on the machine, or for state that grows in a writable folder",
                    name, first, last)};
  }
  return std::nullopt;
}

}  // namespace arbor
