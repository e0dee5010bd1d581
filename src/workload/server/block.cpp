#include "workload/server/block.h"

#include <algorithm>

#include "stats/effect.h"
#include "stats/sequential.h"

namespace arbor {
namespace {

// The one sample that the pairs of a block amount to.
Pair mean_of(const std::vector<Pair>& pairs) {
  Pair sum = pairs.at(0);
  for (Sample Pair::*side : {&Pair::incumbent, &Pair::candidate}) {
    for (auto& [name, value] : (sum.*side).metrics) {
      // Rounding must not move a number that never varied across its limit.
      if (const Values values = values_of(pairs, side, name); !all_equal(values)) value = mean(values);
    }
  }
  return sum;
}

// Runs remove noise for little until they take as long as the start, and keeps make them shorter. A difference that is
// far beyond the noise needs only one.
size_t runs_on_each_start(const Workload& workload, const Pair* previous) {
  constexpr double k_most = 12;
  const Baseline& baseline = workload.baseline();
  const auto least = static_cast<double>(baseline.runs_per_start);
  if (previous != nullptr && baseline.has_dear_starts() && baseline.spread > 0 &&
      std::abs(advantages_of({*previous}, workload.spec().objective, baseline).values.at(0)) >
          obvious_advantage(baseline.spread))
    return 1;
  const bool knows_runs = previous != nullptr || (baseline.has_dear_starts() && baseline.metrics.contains("time"));
  if (!knows_runs || least == 1 || workload.spec().budget.runs) return static_cast<size_t>(least);
  const double both =
      previous != nullptr ? previous->incumbent.wall + previous->candidate.wall : 2 * baseline.metrics.at("time");
  return static_cast<size_t>(std::clamp(baseline.start_seconds / std::max(both, 1e-9), least, k_most));
}

}  // namespace

Block run_block(Workload& workload, Servers& servers, const Version& incumbent, const Version& candidate,
                const std::vector<LoadSpec>& loads, Seed first_seed) {
  Block block{{{.seed = first_seed}}};
  while (block.pairs.size() < loads.size()) block.pairs.push_back({.seed = workload.draw_seed()});
  const auto run = [&](size_t index, Side side) {
    if (block.failed) return;
    Pair& pair = block.pairs[index];
    workload.budget().count_run();
    const auto finished = servers.load(side == Side::incumbent ? incumbent : candidate, pair.seed, side, loads[index]);
    if (finished) (side == Side::incumbent ? pair.incumbent : pair.candidate) = finished->sample;
    if (finished) return;
    block.failed = {side, finished.error(), pair.seed};
    block.failed_at = index;
  };
  if (servers.fit_together()) {
    for (size_t index = 0; index < loads.size(); ++index) {
      const Side first = workload.draw_side();
      for (const Side side : {first, other_than(first)}) run(index, side);
    }
    return block;
  }
  const Side first = servers.is_up(candidate, Side::candidate)   ? Side::candidate
                     : servers.is_up(incumbent, Side::incumbent) ? Side::incumbent
                                                                 : workload.draw_side();
  for (const Side side : {first, other_than(first)}) {
    for (size_t index = 0; index < loads.size(); ++index) run(index, side);
  }
  return block;
}

tl::expected<RunPair, FailedRun> run_starts(Workload& workload, Servers& servers, const Version& incumbent,
                                            const Version& candidate, const PairPlan& plan) {
  // The first pair is spared a restart of the incumbent.
  if (plan.previous != nullptr) servers.renew(Side::incumbent);
  servers.renew(Side::candidate);
  servers.start_together(incumbent, candidate);
  const LoadSpec& usual = load_of(workload.spec());
  const size_t runs = runs_on_each_start(workload, plan.previous);
  const auto loads =
      plan.is_brief ? std::vector(std::max<size_t>(2, runs / 2), usual.brief()) : std::vector(runs, usual);
  const Block block = run_block(workload, servers, incumbent, candidate, loads, plan.seed);
  if (block.failed) return tl::unexpected(*block.failed);
  const Pair pair = mean_of(block.pairs);
  return RunPair{{pair.incumbent}, {pair.candidate}};
}

}  // namespace arbor
