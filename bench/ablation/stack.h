#pragma once

#include <random>

#include "support/fake_workload.h"

namespace arbor {

// What a scripted specialist hands in for one layer of one hot spot.
struct ScriptedPatch {
  enum class Flaw { none, crashes, answers_wrongly, moves_work, clashes_with_graphs };

  size_t spot = 0;
  std::string layer;
  double promised = 1;  // the speed-up of its hot spot that the plan expects
  double speedup = 1;
  Flaw flaw = Flaw::none;
  std::optional<size_t> needs;  // the patch without which it gains nothing
  double writing_seconds = 0;
  double build_seconds = 0;
};

// A made-up server: hot spots that patches shrink, and four knobs with a crash region and a valley. A candidate's tree
// is the numbers of its patches.
class SimulatedStack {
 public:
  // For FakeBench.
  static const char* const k_objective_and_knobs;

  // Stacks of one `family` share their layers' habits: how much of a promise each keeps, and how often it fails.
  SimulatedStack(uint64_t family, uint64_t seed);

  [[nodiscard]] const std::vector<ScriptedPatch>& patches() const { return m_patches; }
  // Each hot spot's share of the time that the benchmark reports.
  [[nodiscard]] Values profile(const Candidate& candidate) const;
  Attempt<Run> run(const Candidate& candidate);

  // Over the original, without noise: as the benchmark reports it, and as a user would find it.
  [[nodiscard]] double reported_advantage(const Candidate& candidate) const;
  [[nodiscard]] double true_advantage(const Candidate& candidate) const;

 private:
  [[nodiscard]] Values spot_seconds(const Candidate& candidate, bool as_reported) const;
  [[nodiscard]] double seconds(const Candidate& candidate, bool as_reported) const;
  [[nodiscard]] bool has_flaw(const Candidate& candidate, ScriptedPatch::Flaw flaw) const;

  std::mt19937_64 m_random;
  Values m_spots;
  std::vector<ScriptedPatch> m_patches;
  int m_largest_batch = 0;
  std::string m_paired_backend;
};

}  // namespace arbor
