#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace arbor {

// Gives the factor by which the machine slows each successive run.
using Noise = std::function<double()>;

// "recorded", "gaussian", "spikes" and "drift".
const std::vector<std::string>& noise_kinds();
// For the luck of a server's start: "two modes" in place of "drift".
const std::vector<std::string>& start_noise_kinds();
// `kind` is from either list.
Noise make_noise(const std::string& kind, uint64_t seed);

struct GateTrials {
  int kept = 0;
  int covered = 0;         // intervals that hold the true gain
  std::vector<int> pairs;  // for each trial, ascending
};

// Sends `count` candidates, each `speedup` times as fast as the original, through the gate on plain runs.
// Each has a campaign of its own, with the noise estimated from its own baseline.
// `runs` is that campaign's budget.
GateTrials run_gate_trials(const std::string& kind, double speedup, int count, std::optional<int64_t> runs = {});

// The same for servers whose runs differ by 2%, while each start has a luck of that kind.
// A start takes `start_seconds`, and a run 10.
GateTrials run_server_trials(const std::string& kind, double speedup, double start_seconds, int count);

}  // namespace arbor
