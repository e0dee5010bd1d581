// The gate's error rates and costs on recorded and simulated noise, with plain runs only.
#include "support/noise.h"

#include <fmt/core.h>

#include <algorithm>

namespace {

constexpr int k_trials = 2000;

void print_rates(const std::function<arbor::GateTrials(double speedup)>& run_trials) {
  for (const double speedup : {1.0, 1.2, 2.0}) {
    const auto trials = run_trials(speedup);
    fmt::print(" {:>7.2f}% ({:>2})", 100.0 * trials.kept / k_trials, trials.pairs[k_trials / 2]);
  }
  fmt::print("\n");
}

}  // namespace

int main() {
  fmt::print("{:<9} {:>9} {:>8} {:>9}   pairs: median, 90th percentile, most; within 3\n", "noise", "true gain", "kept",
             "covered");
  for (const std::string& kind : arbor::noise_kinds()) {
    for (const double speedup : {1.0, 1.05, 1.2, 0.5}) {
      const auto trials = arbor::run_gate_trials(kind, speedup, k_trials);
      const auto percent = [](auto count) { return 100.0 * static_cast<double>(count) / k_trials; };
      fmt::print("{:<9} {:>+8.0f}% {:>7.2f}% {:>8.1f}%   {}, {}, {}; {:.2f}%\n", kind, 100 * (speedup - 1),
                 percent(trials.kept), percent(trials.covered), trials.pairs[k_trials / 2],
                 trials.pairs[k_trials * 9 / 10], trials.pairs.back(),
                 percent(std::ranges::count_if(trials.pairs, [](int pairs) { return pairs <= 3; })));
    }
  }
  fmt::print("\nUnder a budget of 30 runs: kept (median pairs) at 0%, +20% and +100%\n");
  for (const std::string& kind : arbor::noise_kinds()) {
    fmt::print("{:<24}", kind);
    print_rates([&](double speedup) { return arbor::run_gate_trials(kind, speedup, k_trials, 30); });
  }
  fmt::print("\nServers, by the luck of a start: kept (median pairs of starts) at 0%, +20% and +100%\n");
  for (const std::string& kind : arbor::start_noise_kinds()) {
    for (const double start_seconds : {2, 60}) {
      fmt::print("{:<9} starts of {:>2} s", kind, start_seconds);
      print_rates([&](double speedup) { return arbor::run_server_trials(kind, speedup, start_seconds, k_trials); });
    }
  }
}
