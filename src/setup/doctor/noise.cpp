#include "setup/doctor/noise.h"

#include "base/units.h"
#include "measure/calibrate.h"
#include "measure/gain_test.h"
#include "measure/lockstep.h"

namespace arbor {
namespace {

constexpr size_t k_most_pairs = 20;
constexpr size_t k_lockstep_pairs = 6;
constexpr double k_most_seconds = 15;

std::string percent(double fraction) {
  return fmt::format("{:.{}f}%", 100 * fraction, fraction < 0.01 ? 2 : fraction < 0.1 ? 1 : 0);
}

// The smallest that so many pairs prove.
double provable_advantage(int pairs, double spread) {
  double advantage = spread / 1000;
  while (spread > 0 && pairs_to_prove(advantage, spread) > std::max(pairs, 3)) advantage *= 1.01;
  return advantage;
}

// Why comparisons will not use lockstep; empty if they will.
std::string obstacle_to_lockstep(const Rig& rig, const Pairs& plain) {
  if (rig.spec.objective.metric != "time") return "it is only for the metric time";
  if (!rig.spec.objective.lockstep) return "it is turned off under [objective]";
  if (!rig.lab.can_lockstep()) return "it needs the sandbox, without the network";
  if (plain.empty()) return "the runs are too long to try it here";
  return plan_slices(plain, {}) ? ""
                                : "the runs are under 20 ms, or wait for a part of their time: for input, a timer, or "
                                  "a core that other work has";
}

// The spread of a pair in lockstep, where that applies.
std::optional<double> try_lockstep(const Rig& rig, PairedRunner& runner, DoctorReport& report) {
  std::string obstacle = obstacle_to_lockstep(rig, runner.plain());
  const double until = rig.meter.now() + k_most_seconds;
  while (obstacle.empty() && runner.lockstep().size() < k_lockstep_pairs &&
         (runner.lockstep().size() < 2 || rig.meter.now() < until))
    obstacle = runner.add_lockstep(*plan_slices(runner.plain(), runner.lockstep())).value_or("");
  if (obstacle.empty()) obstacle = lockstep_doubt(runner.plain(), runner.lockstep(), rig.baseline.spread).value_or("");
  report.lockstep = obstacle.empty();
  if (!obstacle.empty()) {
    report.good("lockstep", "it does not apply: " + obstacle);
    return std::nullopt;
  }
  const double spread = deviation(runner.advantages(runner.lockstep()).values);
  report.good("lockstep", fmt::format("it applies, and two runs in it differ by about {}", percent(spread)));
  return spread;
}

// Nothing if the time does not cover the least number of pairs.
std::optional<double> provable_in(double seconds, const Rig& rig, double spread) {
  const double pairs = std::min(seconds / rig.baseline.pair_seconds() - 1, 1e5);
  if (pairs < rule_for(rig, seconds).min_pairs) return std::nullopt;
  return std::expm1(provable_advantage(static_cast<int>(pairs), spread));
}

void weigh_budget(const Rig& rig, double best_spread, DoctorReport& report) {
  const Spec& spec = rig.spec;
  const Rule rule = rule_for(rig, spec.budget.seconds / 6);
  const double least_seconds = (rule.min_pairs + 1) * rig.baseline.pair_seconds() + rig.baseline.build_seconds;
  if (spec.budget.seconds < 4 * least_seconds)
    report.warn("budget", fmt::format("a keep takes {} or more, so {} is room for hardly any. Raise time under "
                                      "[budget] to {} or more, or shorten the benchmark",
                                      format_duration(least_seconds), format_duration(spec.budget.seconds),
                                      format_duration(10 * least_seconds)));
  const double visible = std::expm1(provable_advantage(rule.max_pairs, best_spread));
  if (visible > 2.5 * spec.objective.min_gain && visible > 0.03)
    report.warn("noise",
                fmt::format("within this budget, a change that gains under about {} will often be inconclusive. Use a "
                            "quieter machine or a steadier benchmark, or raise time under [budget]",
                            percent(visible)));
}

}  // namespace

void examine_noise(Station& station, DoctorReport& report) {
  const Rig& rig = station.rig();
  Baseline& baseline = rig.baseline;
  PairedRunner runner(rig, station.original(), station.original(), {});
  const double until = rig.meter.now() + k_most_seconds;
  // Long runs have had their pairs in the calibration.
  while (runner.plain().size() < k_most_pairs &&
         (rig.meter.now() + baseline.pair_seconds() < until ||
          (runner.plain().size() < 3 && !rig.spec.serve && baseline.pair_seconds() < 60))) {
    if (const auto halt = runner.add_plain())
      throw Error(
          Fault::baseline,
          "the unchanged program is flaky: {} (ARBOR_SEED={}). Fix that, as it makes good candidates look broken",
          halt->failure.detail, halt->seed);
  }
  refine(baseline, runner.plain(), rig.spec.objective, true);
  report.noise = baseline.spread;
  Strings steps;
  for (const double seconds : {10.0, 60.0, 600.0, 3600.0, 36'000.0}) {
    const auto gain = provable_in(seconds, rig, baseline.spread);
    if (!gain || steps.size() == 3) continue;
    report.provable.push_back({seconds, *gain});
    steps.push_back(fmt::format("{} in {}", percent(*gain), format_duration(seconds)));
  }
  report.good("noise", baseline.spread == 0
                           ? "the metric is the same on every run, so any gain is provable"
                           : fmt::format("two runs differ by about {}{}", percent(baseline.spread),
                                         steps.empty() ? "" : ", so plain runs can prove " + join(steps, ", ")));
  weigh_budget(rig, std::min(baseline.spread, try_lockstep(rig, runner, report).value_or(INFINITY)), report);
}

}  // namespace arbor
