#include "workload/server/sweep.h"

#include <fmt/core.h>

#include <algorithm>

namespace arbor {
namespace {

constexpr size_t k_least_for_a_loss = 3;  // pairs of starts
constexpr size_t k_most_pairs = 8;

struct Level {
  Pairs pairs;
  std::string failure;  // the candidate's
  bool is_beyond_incumbent = false;
};

Metrics coordinates(const Pairs& pairs, Sample Pair::*side, const Objective& objective) {
  Metrics metrics = medians_of(pairs, side);
  const Strings wanted{objective.metric, "output_throughput", "output_throughput_per_gpu", "interactivity",
                       "p99_ttft_ms"};
  std::erase_if(metrics, [&](const auto& metric) { return !is_among(metric.first, wanted); });
  return metrics;
}

class Sweeper {
 public:
  explicit Sweeper(const Rig& rig)
      : m_rig(rig), m_least_loss(std::log1p(std::max(rig.spec.objective.min_gain, 0.02))) {}

  [[nodiscard]] bool is_open(const Level& level) const {
    if (!level.failure.empty() || level.is_beyond_incumbent || level.pairs.size() >= k_most_pairs) return false;
    // Where a loss is to be refused, one lucky pair must not hide it.
    if (level.pairs.size() < (m_rig.spec.load.refuses_losses ? 2 : 1)) return true;
    return seen(level).centre < -m_least_loss && !loses(level);
  }

  [[nodiscard]] OperatingPoint point(int64_t concurrency, const Level& level) const {
    const Objective& objective = m_rig.spec.objective;
    OperatingPoint point{concurrency, coordinates(level.pairs, &Pair::incumbent, objective),
                         coordinates(level.pairs, &Pair::candidate, objective),
                         effect_of(advantages_of(level.pairs, objective, m_rig.baseline), "plain", m_rig.baseline)};
    if (loses(level)) point.loss = fmt::format("it loses in {}: {}", objective.metric, describe(*point.effect));
    if (!level.failure.empty()) point.loss = "it fails: " + level.failure;
    return point;
  }

 private:
  [[nodiscard]] Estimate seen(const Level& level) const {
    return estimate(advantages_of(level.pairs, m_rig.spec.objective, m_rig.baseline).values);
  }
  [[nodiscard]] bool loses(const Level& level) const {
    return level.pairs.size() >= k_least_for_a_loss && seen(level).centre < -m_least_loss && seen(level).high() < 0;
  }

  const Rig& m_rig;
  double m_least_loss;
};

}  // namespace

Sweep sweep(const Rig& rig, const Version& incumbent, const Version& candidate, const Pairs& usual) {
  const LoadSpec& load = rig.spec.load;
  const Sweeper sweeper(rig);
  std::map<int64_t, Level> levels;
  for (const int64_t concurrency : load.sweep) levels[concurrency];
  levels.erase(load.concurrency);
  Sweep result;
  for (bool is_first = true; true; is_first = false) {
    std::vector<int64_t> open;
    for (const auto& [concurrency, level] : levels) {
      if (sweeper.is_open(level)) open.push_back(concurrency);
    }
    const int64_t runs = 2 * std::ssize(open);
    result.is_whole = runs == 0 || rig.meter.affords(runs, static_cast<double>(runs) * rig.baseline.run_seconds, true);
    if (runs == 0 || !result.is_whole) break;
    for (const Side side : is_first ? std::vector<Side>() : std::vector{Side::incumbent, Side::candidate})
      rig.lab.servers()->renew(side);
    const Block block = run_block(rig, incumbent, candidate, open);
    for (size_t i = 0; !block.halt && i < open.size(); ++i) levels[open[i]].pairs.push_back(block.pairs[i]);
    if (!block.halt) continue;
    result.is_whole = block.halt->failure.reason != Reason::out_of_budget;
    if (!result.is_whole) break;
    Level& level = levels[open[block.halted_at]];
    // A load that neither can serve says nothing against the candidate.
    const auto fails_too = [&] {
      if (!rig.meter.affords(1, rig.baseline.run_seconds, true)) return false;
      rig.meter.count_run();
      const auto run = rig.lab.servers()->load(incumbent, block.halt->seed, Side::incumbent, open[block.halted_at]);
      return !run && run.error().reason != Reason::out_of_budget;
    };
    level.is_beyond_incumbent = block.halt->side == Side::incumbent || fails_too();
    if (!level.is_beyond_incumbent) level.failure = block.halt->failure.detail;
    if (!level.is_beyond_incumbent && is_incorrect(block.halt->failure.reason))
      result.wrong_answer = block.halt->failure;
  }
  if (!load.sweep.empty()) levels[load.concurrency].pairs = usual;
  for (const auto& [concurrency, level] : levels) {
    if (!level.pairs.empty() || !level.failure.empty()) result.frontier.push_back(sweeper.point(concurrency, level));
    if (concurrency == load.concurrency && !usual.empty())
      result.frontier.back().loss.clear();  // the gate has judged it
  }
  return result;
}

Strings losses_in(const Frontier& frontier) {
  Strings losses;
  for (const OperatingPoint& point : frontier) {
    if (!point.loss.empty()) losses.push_back(fmt::format("at a concurrency of {}, {}", point.concurrency, point.loss));
  }
  return losses;
}

}  // namespace arbor
