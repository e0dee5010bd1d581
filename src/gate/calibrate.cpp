#include "gate/calibrate.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"
#include "base/units.h"
#include "gate/limits.h"
#include "workload/same_output.h"

namespace arbor {
namespace {

constexpr size_t k_pairs = 3;

// The seconds in one unit of the metric, if the metric is the time that most of the run takes.
std::optional<double> clocked_unit(const Pairs& pairs, const Objective& objective, const Baseline& baseline) {
  const std::string& metric = objective.metric;
  if (!objective.outer_clock || objective.goal != Goal::min || metric == "time") return std::nullopt;
  Strings units{baseline.units.at(metric), metric.substr(metric.find_last_of("_/") + 1)};
  if (RE2::PartialMatch(metric, "time|elapsed|duration|latency")) units.insert(units.end(), {"s", "ms"});
  for (const std::string& name : units) {
    const auto unit = convert({1, name}, "s");
    if (!unit) continue;
    const auto fits = [&](const Sample& sample) {
      const double reported = sample.metrics.at(metric) * *unit;
      // A number that never varies may be a model's and not a clock's, so it must fit more closely.
      const double least_share = reported >= 0.15 && !baseline.exact.contains(metric) ? 0.3 : 0.75;
      return reported >= 0.03 && reported <= sample.wall * 1.01 && reported >= least_share * sample.wall;
    };
    const auto fitting =
        std::ranges::count_if(pairs, [&](const Pair& pair) { return fits(pair.incumbent) && fits(pair.candidate); });
    if (2 * static_cast<size_t>(fitting) > pairs.size()) return unit;
  }
  return std::nullopt;
}

void summarise(const Pairs& pairs, const Objective& objective, Baseline& baseline) {
  for (const auto& [name, first] : pairs[0].incumbent.metrics) {
    Values values = values_of(pairs, &Pair::incumbent, name);
    std::ranges::copy(values_of(pairs, &Pair::candidate, name), std::back_inserter(values));
    baseline.metrics[name] = median(values);
    if (all_equal(values) && name != "peak_memory") baseline.exact.insert(name);
    if (name == objective.metric) baseline.is_difference = std::ranges::min(values) <= 0;
  }
  Values cpu;
  Values squares;
  for (const Pair& pair : pairs) {
    cpu.push_back(pair.candidate.cpu);
    squares.push_back(
        std::pow(pair.candidate.metrics.at(objective.metric) - pair.incumbent.metrics.at(objective.metric), 2));
  }
  baseline.cpu_seconds = median(cpu);
  baseline.noise = std::min(std::sqrt(mean(squares)), 1e150);
  squares = advantages_of(pairs, objective, baseline).values;
  for (double& value : squares) value *= value;
  // A metric that is steady on each seed but differs between seeds still needs statistics.
  baseline.spread = baseline.exact.contains(objective.metric) ? 0 : std::max(std::sqrt(mean(squares)), 1e-6);
  const auto unit = clocked_unit(pairs, objective, baseline);
  baseline.follows_clock = unit.has_value();
  baseline.reported_unit = unit.value_or(1);
  baseline.broken_limits = broken_limits(baseline.metrics, objective, baseline);
}

}  // namespace

void throw_baseline_failure(const Failure& failure) {
  const bool was_refused =
      RE2::PartialMatch(failure.log, "Read-only file system|Network is unreachable|resolve host|name resolution");
  throw Error(
      Fault::baseline, "the unchanged program failed: {}\n{}Fix that, commit, and run again{}", failure.detail,
      failure.log.empty() ? "" : "  " + replace_all(failure.log, "\n", "\n  ") + "\n",
      was_refused
          ? ". Commands run in a sandbox: see writable, caches and network under [sandbox], and setup under [target]"
          : ". Commands run in a private checkout, and get only the variables listed under [sandbox] env and the usual "
            "ones");
}

Strings calibrate(const Rig& rig, const Version& original) {
  const Spec& spec = rig.spec;
  Baseline& baseline = rig.baseline;
  baseline = {.build_seconds = original.build->seconds};
  const double before_check = rig.meter.now();
  if (const auto failure = rig.lab.check(original, rig.lab.draw_seed())) throw_baseline_failure(*failure);
  baseline.check_seconds = spec.target.check.empty() ? 0 : rig.meter.now() - before_check;

  Values seconds;
  const auto run = [&](Seed seed, bool warm_up) {
    const double start = rig.meter.now();
    rig.meter.count_run();
    auto finished = rig.lab.run(original, seed, Side::incumbent, warm_up);
    if (!finished) throw_baseline_failure(finished.error());
    if (baseline.units.empty()) baseline.units = finished->units;
    if (!warm_up) seconds.push_back(rig.meter.now() - start);
    return std::move(*finished);
  };
  run(rig.lab.draw_seed(), true);

  const OutputComparer outputs(spec);
  Pairs pairs;
  std::optional<std::string> varies;
  bool silent = true;
  // Where runs are dear, the rest of the budget is better spent on candidates.
  while (pairs.empty() || (pairs.size() < k_pairs && rig.meter.affords(12, 20 * median(seconds)))) {
    const Seed seed = rig.lab.draw_seed();
    const Run first = run(seed, false);
    const Run second = run(seed, false);
    if (!varies) varies = outputs.difference(first.output, second.output);
    silent = silent && first.output.empty();
    pairs.push_back({seed, false, first.sample, second.sample});
  }
  summarise(pairs, spec.objective, baseline);
  baseline.run_seconds = median(seconds);

  const bool wanted = spec.target.same_output.value_or(spec.objective.metric == "time");
  baseline.same_output = wanted && !varies;
  Strings warnings;
  if (wanted && varies) {
    const std::string problem = fmt::format(
        "bench prints something else each time, even on one seed: {}. List such lines in ignore_output under [target]",
        *varies);
    if (spec.target.same_output) throw Error(Fault::baseline, "same_output cannot hold, as {}", problem);
    warnings.push_back("outputs are not compared, as " + problem);
  }
  if (baseline.same_output && silent && spec.target.check.empty()) {
    warnings.emplace_back(
        "bench prints nothing, so comparing its output guards little. Print a checksum of its result, or add a check");
  }
  for (const std::string& breach : baseline.broken_limits) {
    warnings.push_back(
        fmt::format("the unchanged program breaks a limit: {}. The search looks for a version that meets it", breach));
  }
  return warnings;
}

}  // namespace arbor
