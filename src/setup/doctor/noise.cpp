#include "setup/doctor/noise.h"

#include "base/units.h"
#include "measure/calibrate.h"
#include "measure/gain_test.h"

namespace arbor {
namespace {

constexpr double k_most_pairs = 20;
constexpr double k_lockstep_pairs = 6;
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

// The spread of a pair in lockstep, where that applies.
std::optional<double> report_lockstep(const Evaluation& sample, const Evaluator& evaluator, DoctorReport& report) {
  const std::string& obstacle = sample.verdict.detail;
  report.lockstep = obstacle.empty();
  if (!obstacle.empty()) {
    report.good("lockstep", "it does not apply: " + obstacle);
    return std::nullopt;
  }
  Pairs pairs = sample.pairs;
  std::erase_if(pairs, [](const Pair& pair) { return !pair.lockstep; });
  const double spread = deviation(advantages_of(pairs, evaluator.spec().objective, evaluator.baseline()).values);
  report.good("lockstep", fmt::format("it applies, and two runs in it differ by about {}", percent(spread)));
  return spread;
}

// Nothing if the time does not cover the least number of pairs.
std::optional<double> provable_in(double seconds, const Evaluator& evaluator, double spread) {
  const double pairs = std::min(seconds / evaluator.baseline().pair_seconds() - 1, 1e5);
  if (pairs < rule_for(evaluator.spec(), evaluator.baseline(), seconds).min_pairs) return std::nullopt;
  return std::expm1(provable_advantage(static_cast<int>(pairs), spread));
}

void weigh_budget(const Evaluator& evaluator, double best_spread, DoctorReport& report) {
  const Spec& spec = evaluator.spec();
  const double seconds = configured_seconds(spec.budget, evaluator.baseline());
  const Rule rule = rule_for(evaluator.spec(), evaluator.baseline(), seconds / 6);
  const double least_seconds =
      (rule.min_pairs + 1) * evaluator.baseline().pair_seconds() + evaluator.baseline().build_seconds;
  if (seconds < 4 * least_seconds)
    report.warn("budget", fmt::format("a keep takes {} or more, so {} is room for hardly any. Raise time under "
                                      "[budget] to {} or more, or shorten the benchmark",
                                      format_duration(least_seconds), format_duration(seconds),
                                      format_duration(10 * least_seconds)));
  const double visible = std::expm1(provable_advantage(rule.max_pairs, best_spread));
  if (visible > 2.5 * spec.objective.min_gain && visible > 0.03)
    report.warn("noise",
                fmt::format("within this budget, a change that gains under about {} will often be inconclusive. Use a "
                            "quieter machine or a steadier benchmark, or raise time under [budget]",
                            percent(visible)));
}

}  // namespace

void examine_noise(Evaluator& evaluator, DoctorReport& report) {
  Baseline& baseline = evaluator.baseline();
  const Candidate& original = evaluator.original().version.candidate;
  const double affordable = k_most_seconds / baseline.pair_seconds();
  // Long runs have had their pairs in the calibration.
  const double least = !evaluator.spec().workload.stays_up && baseline.pair_seconds() < 60 ? 3 : 0;
  const Evaluation sample =
      evaluator.evaluate({.purpose = Purpose::sample,
                          .incumbent = original,
                          .candidate = original,
                          .checks = 0,
                          .pairs = static_cast<int>(std::clamp(affordable, least, k_most_pairs)),
                          .lockstep_pairs = static_cast<int>(std::clamp(affordable, 2.0, k_lockstep_pairs))});
  if (sample.failed)
    throw Error(Fault::baseline,
                "the unchanged program is flaky: {} (ARBOR_SEED={}). Fix that, as it makes good candidates look broken",
                sample.failed->failure.detail, sample.failed->seed);
  refine(baseline, sample.pairs, evaluator.spec().objective, true);
  report.noise = baseline.spread;
  Strings steps;
  for (const double seconds : {10.0, 60.0, 600.0, 3600.0, 36'000.0}) {
    const auto gain = provable_in(seconds, evaluator, baseline.spread);
    if (!gain || steps.size() == 3) continue;
    report.provable.push_back({seconds, *gain});
    steps.push_back(fmt::format("{} in {}", percent(*gain), format_duration(seconds)));
  }
  report.good("noise", baseline.spread == 0
                           ? "the metric is the same on every run, so any gain is provable"
                           : fmt::format("two runs differ by about {}{}", percent(baseline.spread),
                                         steps.empty() ? "" : ", so plain runs can prove " + join(steps, ", ")));
  weigh_budget(evaluator, std::min(baseline.spread, report_lockstep(sample, evaluator, report).value_or(INFINITY)),
               report);
}

}  // namespace arbor
