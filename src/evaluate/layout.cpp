#include "evaluate/layout.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "measure/lockstep.h"

namespace arbor {
namespace {

constexpr double k_largest_luck = 0.15;  // moving one hot loop by 32 bytes has given 12%

std::optional<Version> moved(Workload& workload, const Version& version, int padding, double most_seconds) {
  const double start = workload.budget().now();
  Candidate padded = version.candidate;
  padded.padding = padding;
  const auto built = workload.build(padded, version);
  const bool is_usable =
      built && built->build->code != version.build->code && workload.budget().now() - start < most_seconds;
  return is_usable ? std::optional(*built) : std::nullopt;
}

// One pair's advantage; nothing if it could not be measured. A candidate that fails is a failure here as anywhere.
Attempt<std::optional<double>> measure_moved(Workload& workload, PairedRunner& runner,
                                             const std::optional<Slices>& slices) {
  if (!workload.affords_runs(6, true)) return std::nullopt;
  std::optional<FailedRun> failed = runner.fill_caches();
  if (!failed && (!slices || runner.add_lockstep(*slices))) failed = runner.add_plain();
  if (failed && failed->side == Side::candidate) return tl::unexpected(failed->failure);
  const Values advantages = runner.advantages(slices ? runner.lockstep() : runner.plain()).values;
  return advantages.empty() ? std::nullopt : std::optional(advantages[0]);
}

}  // namespace

std::optional<Failure> try_other_layouts(Workload& workload, const PairedRunner& won, const Effect& effect,
                                         double seconds) {
  const Build& build = *won.candidate().build;
  if (workload.spec().workload.stays_up || effect.method == "exact" || effect.advantage > k_largest_luck ||
      build.compilation.programs.empty() || build.code == won.incumbent().build->code) {
    return std::nullopt;
  }
  const double link_seconds = std::max(3.0, seconds / 12);
  const auto slices = effect.method == "lockstep" ? plan_slices(won.plain(), won.lockstep()) : std::nullopt;
  Values advantages;
  for (int round = 0; round < 3 && (round == 0 || mean(advantages) < effect.advantage / 2); ++round) {
    for (const int padding : {16, 32, 48}) {
      const auto incumbent = moved(workload, won.incumbent(), padding, link_seconds);
      const auto candidate = incumbent ? moved(workload, won.candidate(), padding, link_seconds) : std::nullopt;
      if (!candidate) return std::nullopt;
      PairedRunner runner(workload, *incumbent, *candidate);
      const auto advantage = measure_moved(workload, runner, slices);
      if (!advantage) return advantage.error();
      if (!*advantage) return std::nullopt;
      advantages.push_back(**advantage);
    }
  }
  const Estimate seen = estimate(advantages);
  if (seen.centre >= std::min(effect.advantage / 2, std::log1p(workload.spec().objective.min_gain)) ||
      seen.high() > effect.advantage)
    return std::nullopt;
  return Failure{Reason::lucky_layout, fmt::format("with the code of both sides moved by a few bytes, the gain was {}",
                                                   format_gain(std::expm1(seen.centre)))};
}

}  // namespace arbor
