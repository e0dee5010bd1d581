// How long the MCTS policy takes to choose an expansion in a tree of 100,000 nodes.
#include <fmt/core.h>

#include <algorithm>

#include "base/clock.h"
#include "support/landscape.h"

int main() {
  using namespace arbor;
  constexpr int k_nodes = 100'000;
  constexpr size_t k_timed = 2000;
  const SteadyClock clock;
  fmt::print("{:<13} {:>18} {:>7} {:>11} {:>11}\n", "selection", "children that gain", "depth", "median, us",
             "99th, us");
  for (const auto& [name, selection] :
       {std::pair{"uct", Selection::uct}, {"greedy", Selection::greedy}, {"evolutionary", Selection::evolutionary}}) {
    for (const double chance : {0.0, 0.02, 0.2}) {
      std::mt19937_64 random(1);
      std::uniform_real_distribution<double> unit;
      const auto write = [&](const Lineage& /*lineage*/, double parent) -> std::optional<double> {
        if (unit(random) < 0.2) return std::nullopt;
        return parent + (unit(random) < chance ? 1 : -1) * unit(random);
      };
      Landscape landscape({.selection = selection});
      landscape.grow(k_nodes, write);
      std::vector<double> times;
      while (times.size() < k_timed) {
        const double start = clock.now();
        const Lineage lineage = landscape.search.ask();
        times.push_back(1e6 * (clock.now() - start));
        landscape.answer(lineage, write);
      }
      std::vector<int> depths{0};
      for (const Lineage& lineage : landscape.asked) depths.push_back(depths[static_cast<size_t>(lineage.parent)] + 1);
      std::ranges::sort(times);
      fmt::print("{:<13} {:>17.0f}% {:>7} {:>11.1f} {:>11.1f}\n", name, 100 * chance, std::ranges::max(depths),
                 times[k_timed / 2], times[k_timed * 99 / 100]);
    }
  }
}
