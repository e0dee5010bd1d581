#include "workload/server/block.h"

#include "stats/effect.h"

namespace arbor {

Side draw_side(Workload& lab) {
  return lab.draw_seed() % 2 == 0 ? Side::incumbent : Side::candidate;
}

Block run_block(const Rig& rig, const Version& incumbent, const Version& candidate,
                const std::vector<int64_t>& concurrencies) {
  Servers& servers = *rig.lab.servers();
  Block block;
  while (block.pairs.size() < concurrencies.size()) block.pairs.push_back({.seed = rig.lab.draw_seed()});
  const auto run = [&](size_t index, Side side) {
    if (block.halt) return;
    Pair& pair = block.pairs[index];
    rig.meter.count_run();
    const auto finished =
        servers.load(side == Side::incumbent ? incumbent : candidate, pair.seed, side, concurrencies[index]);
    if (finished) (side == Side::incumbent ? pair.incumbent : pair.candidate) = finished->sample;
    if (finished) return;
    block.halt = {side, finished.error(), pair.seed};
    block.halted_at = index;
  };
  if (servers.fit_together()) {
    for (size_t index = 0; index < concurrencies.size(); ++index) {
      const Side first = draw_side(rig.lab);
      for (const Side side : {first, other_than(first)}) run(index, side);
    }
    return block;
  }
  const Side first = servers.is_up(candidate, Side::candidate)   ? Side::candidate
                     : servers.is_up(incumbent, Side::incumbent) ? Side::incumbent
                                                                 : draw_side(rig.lab);
  for (const Side side : {first, other_than(first)}) {
    for (size_t index = 0; index < concurrencies.size(); ++index) run(index, side);
  }
  return block;
}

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

}  // namespace arbor
