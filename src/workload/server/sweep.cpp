#include "workload/server/sweep.h"

#include <fmt/core.h>

#include <algorithm>

#include "stats/effect.h"
#include "workload/server/serving.h"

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
  explicit Sweeper(Workload& workload)
      : m_workload(workload), m_least_loss(std::log1p(std::max(workload.spec().objective.min_gain, 0.02))) {}

  [[nodiscard]] bool is_open(const Level& level) const {
    if (!level.failure.empty() || level.is_beyond_incumbent || level.pairs.size() >= k_most_pairs) return false;
    // Where a loss is to be refused, one lucky pair must not hide it.
    if (level.pairs.size() < (load_of(m_workload.spec()).refuses_losses ? 2 : 1)) return true;
    return seen(level).centre < -m_least_loss && !loses(level);
  }

  [[nodiscard]] OperatingPoint point(int64_t concurrency, const Level& level) const {
    const Objective& objective = m_workload.spec().objective;
    OperatingPoint point{
        concurrency, coordinates(level.pairs, &Pair::incumbent, objective),
        coordinates(level.pairs, &Pair::candidate, objective),
        effect_of(advantages_of(level.pairs, objective, m_workload.baseline()), "plain", m_workload.baseline())};
    if (loses(level)) point.loss = fmt::format("it loses in {}: {}", objective.metric, describe(*point.effect));
    if (!level.failure.empty()) point.loss = "it fails: " + level.failure;
    return point;
  }

 private:
  [[nodiscard]] Estimate seen(const Level& level) const {
    return estimate(advantages_of(level.pairs, m_workload.spec().objective, m_workload.baseline()).values);
  }
  [[nodiscard]] bool loses(const Level& level) const {
    return level.pairs.size() >= k_least_for_a_loss && seen(level).centre < -m_least_loss && seen(level).high() < 0;
  }

  Workload& m_workload;
  double m_least_loss;
};

}  // namespace

Sweep sweep_concurrencies(Workload& workload, Servers& servers, const Version& incumbent, const Version& candidate,
                          const Pairs& usual) {
  const LoadSpec& load = load_of(workload.spec());
  const Sweeper sweeper(workload);
  std::map<int64_t, Level> levels;
  for (const int64_t concurrency : load.sweep) levels[concurrency];
  levels.erase(load.concurrency);
  Sweep result;
  bool is_whole = true;  // the budget did not cut it short
  for (bool is_first = true; true; is_first = false) {
    std::vector<int64_t> open;
    for (const auto& [concurrency, level] : levels) {
      if (sweeper.is_open(level)) open.push_back(concurrency);
    }
    const int64_t runs = 2 * std::ssize(open);
    is_whole = runs == 0 || workload.affords_runs(runs, true);
    if (runs == 0 || !is_whole) break;
    for (const Side side : is_first ? std::vector<Side>() : std::vector{Side::incumbent, Side::candidate})
      servers.renew(side);
    std::vector<LoadSpec> loads;
    std::ranges::transform(open, std::back_inserter(loads), [&](int64_t streams) { return load.at(streams); });
    const Block block = run_block(workload, servers, incumbent, candidate, loads, workload.draw_seed());
    for (size_t i = 0; !block.failed && i < open.size(); ++i) levels[open[i]].pairs.push_back(block.pairs[i]);
    if (!block.failed) continue;
    is_whole = block.failed->failure.reason != Reason::out_of_budget;
    if (!is_whole) break;
    Level& level = levels[open[block.failed_at]];
    // A load that neither can serve says nothing against the candidate.
    const auto fails_too = [&] {
      if (!workload.affords_runs(1, true)) return false;
      workload.budget().count_run();
      const auto run = servers.load(incumbent, block.failed->seed, Side::incumbent, loads[block.failed_at]);
      return !run && run.error().reason != Reason::out_of_budget;
    };
    level.is_beyond_incumbent = block.failed->side == Side::incumbent || fails_too();
    if (!level.is_beyond_incumbent) level.failure = block.failed->failure.detail;
    if (!level.is_beyond_incumbent && is_incorrect(block.failed->failure.reason))
      result.objection = block.failed->failure;
  }
  if (!load.sweep.empty()) levels[load.concurrency].pairs = usual;
  for (const auto& [concurrency, level] : levels) {
    if (!level.pairs.empty() || !level.failure.empty()) result.frontier.push_back(sweeper.point(concurrency, level));
    if (concurrency == load.concurrency && !usual.empty())
      result.frontier.back().loss.clear();  // the comparison has judged it
  }
  for (const OperatingPoint& point : result.frontier) {
    if (!point.loss.empty())
      result.notes.push_back(fmt::format("at a concurrency of {}, {}", point.concurrency, point.loss));
  }
  if (load.refuses_losses && !result.objection && !result.notes.empty())
    result.objection = {Reason::loses_elsewhere, join(result.notes, "; ")};
  if (load.refuses_losses && !result.objection && !is_whole)
    result.objection = {Reason::out_of_budget, "its sweep was still to be measured"};
  if (!is_whole) result.notes.emplace_back("the budget left no room to finish its sweep");
  return result;
}

}  // namespace arbor
