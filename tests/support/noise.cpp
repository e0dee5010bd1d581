#include "support/noise.h"

#include <algorithm>
#include <numbers>
#include <stdexcept>

#include "support/fake_servers.h"

namespace arbor {
namespace {

const Values& recording() {
  static const Values factors = [] {
    Values times;
    const std::string text = read_file(ARBOR_SOURCE_DIR "/tests/data/interpreter-run-ms.txt");
    for (const auto line : split(text, "\n")) times.push_back(std::stod(std::string(line)) / 130);
    return times;
  }();
  return factors;
}

// From the generator's bits alone, so that it is the same with every standard library.
double uniform(std::mt19937_64& random) {
  return (static_cast<double>(random() >> 11) + 0.5) / 0x1p53;
}

double normal(std::mt19937_64& random) {
  const double radius = std::sqrt(-2 * std::log(uniform(random)));
  return radius * std::cos(2 * std::numbers::pi * uniform(random));
}

void add_trial(GateTrials& trials, FakeBench& bench, double speedup) {
  const Verdict verdict = bench.judge();
  trials.kept += verdict.outcome() == Outcome::kept ? 1 : 0;
  trials.covered += verdict.effect && verdict.effect->low <= speedup - 1 && speedup - 1 <= verdict.effect->high ? 1 : 0;
  trials.pairs.insert(std::ranges::upper_bound(trials.pairs, verdict.plain_runs), verdict.plain_runs);
}

}  // namespace

const std::vector<std::string>& noise_kinds() {
  static const std::vector<std::string> kinds{"recorded", "gaussian", "spikes", "drift"};
  return kinds;
}

const std::vector<std::string>& start_noise_kinds() {
  static const std::vector<std::string> kinds{"recorded", "gaussian", "spikes", "two modes"};
  return kinds;
}

Noise make_noise(const std::string& kind, uint64_t seed) {
  std::mt19937_64 random(seed ^ 0x5DEECE66D);
  if (kind == "recorded") return [at = random()]() mutable { return recording()[at++ % recording().size()]; };
  if (kind == "gaussian") return [random]() mutable { return std::exp(0.12 * normal(random)); };
  if (kind == "two modes") return [random]() mutable { return uniform(random) < 0.5 ? 1 : 1.2; };
  if (kind == "spikes") {  // one run in twenty takes 1.5 to 3 times as long
    return [random]() mutable {
      const double spike = uniform(random) < 0.05 ? 1.5 + 1.5 * uniform(random) : 1;
      return spike * std::exp(0.05 * normal(random));
    };
  }
  if (kind != "drift") throw std::invalid_argument("there is no noise called " + kind);
  // A random walk of 3% a run, on a machine that also slows by 0.5% a run.
  return [random, level = 0.0]() mutable {
    level += 0.005 + 0.03 * normal(random);
    return std::exp(level + 0.05 * normal(random));
  };
}

GateTrials run_gate_trials(const std::string& kind, double speedup, int count, std::optional<int64_t> runs) {
  GateTrials trials;
  for (int trial = 0; trial < count; ++trial) {
    FakeBench bench("", static_cast<uint64_t>(trial));
    bench.spec.budget.runs = runs;
    const Noise noise = make_noise(kind, static_cast<uint64_t>(trial));
    bench.workload.program = [&](const FakeWorkload::Occasion& run) {
      return timed(0.13 * noise() / (run.candidate.tree == "original" ? 1 : speedup));
    };
    bench.calibrate();
    add_trial(trials, bench, speedup);
  }
  return trials;
}

GateTrials run_server_trials(const std::string& kind, double speedup, double start_seconds, int count) {
  GateTrials trials;
  for (int trial = 0; trial < count; ++trial) {
    FakeServerBench bench("sweep = []", static_cast<uint64_t>(trial));
    std::mt19937_64 random(static_cast<uint64_t>(trial));
    bench.servers.start_seconds = start_seconds;
    bench.servers.luck_of_start = [noise = make_noise(kind, static_cast<uint64_t>(trial))] { return 1 / noise(); };
    bench.servers.throughput = [&](const std::string& tree, int64_t /*concurrency*/) {
      return 100 * std::exp(0.02 * normal(random)) * (tree == "original" ? 1 : speedup);
    };
    bench.calibrate();
    add_trial(trials, bench, speedup);
  }
  return trials;
}

}  // namespace arbor
