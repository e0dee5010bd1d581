#include "stack.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <set>
#include <sstream>

namespace arbor {
namespace {

using Flaw = ScriptedPatch::Flaw;

constexpr size_t k_spots = 16;
constexpr double k_run_seconds = 60;
constexpr double k_noise = 0.03;

double between(std::mt19937_64& random, double low, double high) {
  return std::uniform_real_distribution(low, high)(random);
}

double scatter(std::mt19937_64& random, double deviation) {
  return std::exp(std::normal_distribution(0.0, deviation)(random));
}

struct Habits {
  double promise = 0;  // an advantage
  double kept = 0;     // the usual share of it that comes true
  double build_seconds = 0;
  std::discrete_distribution<int> flaws;
};

Habits draw_habits(std::mt19937_64& random) {
  return {between(random, 0.2, 0.9),
          between(random, 0.05, 1.2),
          between(random, 30, 600),
          {1, between(random, 0, 0.8), between(random, 0, 0.6), between(random, 0, 0.2), between(random, 0, 0.3)}};
}

std::set<size_t> patches_in(const Candidate& candidate) {
  std::istringstream words(candidate.tree.substr(std::string_view("original").size()));
  return {std::istream_iterator<size_t>(words), {}};
}

std::string knob(const Candidate& candidate, const std::string& name, const std::string& usual) {
  return candidate.knobs.contains(name) ? candidate.knobs.at(name) : usual;
}

double sum_of(const Values& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

}  // namespace

const char* const SimulatedStack::k_objective_and_knobs = R"(
metric = "seconds"
goal = "min"
[knobs]
BATCH = { values = [4, 8, 16, 32, 64, 128], default = 4 }
GRAPHS = { values = ["off", "on"], default = "off" }
SPLIT = { values = ["off", "on"], default = "off" }
BACKEND = { values = ["a", "b", "c", "d"], default = "a" }
)";

SimulatedStack::SimulatedStack(uint64_t family, uint64_t seed) : m_random(seed) {
  for (size_t rank = 1; rank <= k_spots; ++rank) m_spots.push_back(scatter(m_random, 0.3) / static_cast<double>(rank));
  const double total = sum_of(m_spots);
  for (double& spot : m_spots) spot *= k_run_seconds / total;
  m_largest_batch = 16 << m_random() % 3;
  m_paired_backend = std::string(1, "bcd"[m_random() % 3]);

  std::mt19937_64 of_family(~family);
  for (const char* layer : {"framework", "dispatch", "kernel", "compiler", "communication"}) {
    Habits habits = draw_habits(of_family);
    for (size_t spot = 0; spot < k_spots; ++spot) {
      const double promise = habits.promise * scatter(m_random, 0.3);
      const bool builds_on_another = m_patches.size() >= k_spots && between(m_random, 0, 1) < 0.2;
      m_patches.push_back({spot, layer, std::exp(promise),
                           std::exp(promise * (habits.kept * scatter(m_random, 0.6) - 0.1)),
                           static_cast<Flaw>(habits.flaws(m_random)),
                           builds_on_another ? std::optional(m_patches.size() - k_spots) : std::nullopt,
                           between(m_random, 1200, 3600), habits.build_seconds});
    }
  }
}

Values SimulatedStack::spot_seconds(const Candidate& candidate, bool as_reported) const {
  Values spots = m_spots;
  const std::set<size_t> applied = patches_in(candidate);
  for (const size_t number : applied) {
    const ScriptedPatch& patch = m_patches[number];
    if (patch.flaw == Flaw::moves_work) {
      spots[patch.spot] /= as_reported ? 2 * patch.promised : 1;
    } else if (!patch.needs || applied.contains(*patch.needs)) {
      spots[patch.spot] /= patch.speedup;
    }
  }
  return spots;
}

double SimulatedStack::seconds(const Candidate& candidate, bool as_reported) const {
  const bool splits = knob(candidate, "SPLIT", "off") == "on";
  const std::string backend = knob(candidate, "BACKEND", "a");
  const double valley =
      splits && backend == m_paired_backend ? -0.1 : (splits ? 0.04 : 0) + (backend == "a" ? 0 : 0.04);
  const double loss = valley - 0.04 * std::log2(std::stod(knob(candidate, "BATCH", "4")) / 4) -
                      (knob(candidate, "GRAPHS", "off") == "on" ? 0.03 : 0);
  return sum_of(spot_seconds(candidate, as_reported)) * std::exp(loss);
}

bool SimulatedStack::has_flaw(const Candidate& candidate, Flaw flaw) const {
  return std::ranges::any_of(patches_in(candidate), [&](size_t number) { return m_patches[number].flaw == flaw; });
}

Values SimulatedStack::profile(const Candidate& candidate) const {
  Values shares = spot_seconds(candidate, true);
  const double total = sum_of(shares);
  for (double& share : shares) share /= total;
  return shares;
}

Attempt<Run> SimulatedStack::run(const Candidate& candidate) {
  const auto crash = [](const std::string& how) { return tl::unexpected(Failure{Reason::bench_failed, how}); };
  if (std::stoi(knob(candidate, "BATCH", "4")) > m_largest_batch) return crash("out of memory");
  if (has_flaw(candidate, Flaw::crashes)) return crash("segmentation fault");
  if (has_flaw(candidate, Flaw::clashes_with_graphs) && knob(candidate, "GRAPHS", "off") == "on")
    return crash("not permitted while a graph is captured");
  const double luck = scatter(m_random, k_noise);
  Run run = timed(1 + luck * seconds(candidate, false), 1, {{"seconds", luck * seconds(candidate, true)}});
  run.units["seconds"] = "s";
  if (has_flaw(candidate, Flaw::answers_wrongly)) run.output = "wrong\n";
  return run;
}

double SimulatedStack::reported_advantage(const Candidate& candidate) const {
  return std::log(k_run_seconds / seconds(candidate, true));
}

double SimulatedStack::true_advantage(const Candidate& candidate) const {
  return std::log(k_run_seconds / seconds(candidate, false));
}

}  // namespace arbor
