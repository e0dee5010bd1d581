#include "measure/calibrate.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"
#include "base/units.h"
#include "measure/output_study.h"
#include "measure/paired_runner.h"
#include "stats/limits.h"
#include "workload/formats/amount.h"
#include "workload/formats/same_output.h"

namespace arbor {
namespace {

// The seconds in one unit of the metric, if the metric is the time that most of the run takes.
std::optional<double> clocked_unit(const Pairs& pairs, const Objective& objective, const Baseline& baseline) {
  const std::string& metric = objective.metric;
  if (objective.goal != Goal::min || metric == "time") return std::nullopt;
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

double root_mean_square(Values values) {
  for (double& value : values) value *= value;
  return std::min(std::sqrt(mean(values)), 1e150);
}

void measure_noise(const Pairs& pairs, const Metrics& on_another_seed, const Objective& objective, Baseline& baseline) {
  if (baseline.exact.contains(objective.metric)) return;
  Pairs across_seeds = pairs;
  for (size_t i = 0; i < pairs.size(); ++i) {
    across_seeds[i].candidate = pairs.size() == 1 ? Sample{on_another_seed} : pairs[(i + 1) % pairs.size()].candidate;
  }
  // Where the seed alone decides the result, the original against itself says nothing of how two versions differ.
  const bool repeats =
      values_of(pairs, &Pair::incumbent, objective.metric) == values_of(pairs, &Pair::candidate, objective.metric);
  const Pairs& telling = repeats ? across_seeds : pairs;
  Values differences;
  for (const Pair& pair : telling) {
    differences.push_back(pair.candidate.metrics.at(objective.metric) - pair.incumbent.metrics.at(objective.metric));
  }
  baseline.noise = root_mean_square(differences);
  baseline.spread = std::max(root_mean_square(advantages_of(telling, objective, baseline).values), 1e-6);
  baseline.seed_spread = root_mean_square(advantages_of(across_seeds, objective, baseline).values);
}

// Keeps the names of the amounts of work that both runs of a pair agree on.
void keep_steady(std::set<std::string>& names, const Metrics& first, const Metrics& second, bool is_first_pair) {
  for (const auto& [name, value] : is_first_pair ? first : Metrics()) names.insert(name);
  std::erase_if(names, [&](const std::string& name) {
    return !first.contains(name) || !second.contains(name) || first.at(name) != second.at(name);
  });
}

void summarise(const Pairs& pairs, const Metrics& on_another_seed, const Objective& objective, Baseline& baseline) {
  for (const auto& [name, first] : pairs[0].incumbent.metrics) {
    Values values = values_of(pairs, &Pair::incumbent, name);
    std::ranges::copy(values_of(pairs, &Pair::candidate, name), std::back_inserter(values));
    baseline.metrics[name] = median(values);
    if (on_another_seed.contains(name)) values.push_back(on_another_seed.at(name));
    if (all_equal(values) && name != "peak_memory") baseline.exact.insert(name);
    if (name == objective.metric) baseline.is_difference = std::ranges::min(values) <= 0;
  }
  Values cpu;
  for (const Pair& pair : pairs) cpu.push_back(pair.candidate.cpu);
  baseline.cpu_seconds = median(cpu);
  measure_noise(pairs, on_another_seed, objective, baseline);
  const auto unit = clocked_unit(pairs, objective, baseline);
  baseline.follows_clock = unit.has_value();
  baseline.reported_unit = unit.value_or(1);
  baseline.broken_limits = broken_limits(baseline.metrics, objective, baseline);
}

double seconds_to_check(Workload& workload, const Version& original) {
  const auto check = [&] {
    const double start = workload.budget().now();
    if (const auto failure = workload.check(original, workload.draw_seed())) throw_baseline_failure(*failure);
    return workload.budget().now() - start;
  };
  if (workload.spec().workload.built_in_check) check();  // which is made once for each version
  return workload.spec().target.check.empty() ? 0 : check();
}

// One start is one sample, and gets more runs only where it costs more than they do.
int runs_per_start(const Run& first, const Spec& spec) {
  // Where runs are what is short, each is worth most on a start of its own.
  if (first.start_seconds == 0 || spec.budget.runs.value_or(INT64_MAX) < 150) return 1;
  return static_cast<int>(std::clamp(std::ceil(2 * first.start_seconds / first.sample.wall), 1.0, 3.0));
}

// The reported numbers that say how much work a run did.
Strings steady_amounts(const std::vector<Repeat>& repeats, const Spec& spec) {
  std::set<std::string> steady;
  for (const Repeat& repeat : repeats)
    keep_steady(steady, amounts_in(repeat.first.report(), spec), amounts_in(repeat.second.report(), spec),
                &repeat == &repeats.front());
  for (const std::string& name : spec.objective.workload.value_or(Strings())) {
    if (!steady.contains(name) && !spec.workload.stays_up)
      throw Error(Fault::baseline,
                  "workload under [objective] names {}, which bench does not report alike on two runs of one seed. "
                  "Print it, or take it out",
                  name);
  }
  return {steady.begin(), steady.end()};
}

}  // namespace

void refine(Baseline& baseline, Pairs pairs, const Objective& objective, bool against_original) {
  std::erase_if(pairs, [](const Pair& pair) { return pair.lockstep; });
  if (pairs.size() < 3) return;
  std::erase_if(baseline.exact,
                [&](const std::string& name) { return !all_equal(values_of(pairs, &Pair::incumbent, name)); });
  if (against_original && broken_limits(mirrored(pairs), objective, baseline, Doubt::counts_against, false).empty())
    baseline.broken_limits.clear();
  const Advantages advantages = advantages_of(pairs, objective, baseline);
  if (baseline.exact.contains(objective.metric) || advantages.is_difference != baseline.is_difference) return;
  const Estimate seen = estimate(advantages.values);
  const double weight = seen.freedom / (seen.freedom + 6.0);
  baseline.spread =
      std::max(1e-6, std::sqrt(std::lerp(std::pow(baseline.spread, 2), std::pow(seen.spread, 2), weight)));
}

Strings calibrate(Workload& workload, const Version& original, bool checks) {
  const Spec& spec = workload.spec();
  const Budget& budget = workload.budget();
  Baseline& baseline = workload.baseline();
  baseline = {.build_seconds = original.build->seconds};
  baseline.check_seconds = checks ? seconds_to_check(workload, original) : spec.target.timeout.check;

  double start = budget.now();
  const Seed first_seed = workload.draw_seed();
  // On the process that the check has started, if that is still up.
  const auto first =
      workload.run(original, first_seed, spec.workload.stays_up ? Side::candidate : Side::incumbent, true);
  if (!first) throw_baseline_failure(first.error());
  baseline.units = first->units;
  baseline.fills_caches = workload.has_filled_caches();
  baseline.start_seconds = first->start_seconds;
  baseline.accuracy_seconds = first->accuracy_seconds;
  baseline.runs_per_start = runs_per_start(*first, spec);
  note_first_run(*first, baseline);
  if (baseline.has_dear_starts()) baseline.metrics = first->sample.metrics;  // they say how many runs a start is worth
  const double first_seconds = spec.workload.stays_up
                                   ? first->sample.wall + first->start_seconds / baseline.runs_per_start
                                   : budget.now() - start;
  const double extra_loads = baseline.has_dear_starts() ? 2 : 1;  // they may take as long as the starts
  if (!budget.affords(baseline.pair_runs(), extra_loads * baseline.pair_runs() * first_seconds)) {
    baseline.metrics = first->sample.metrics;
    baseline.run_seconds = first_seconds;
    baseline.is_rough = true;
    return {};
  }

  Pairs pairs;
  std::vector<Repeat> repeats;
  Values seconds;  // of a run
  // Where runs are dear, the rest of the budget is better spent on candidates.
  const size_t most_pairs = baseline.has_dear_starts() ? 2 : 3;
  while (pairs.empty() || (pairs.size() < most_pairs && budget.affords(38, 45 * median(seconds)))) {
    start = budget.now();
    const Seed seed = workload.draw_seed();
    auto runs = workload.run_pair(original, original, {seed, false, pairs.empty() ? nullptr : &pairs.back()});
    if (!runs) throw_baseline_failure(runs.error().failure);
    seconds.push_back((budget.now() - start) / baseline.pair_runs());
    pairs.push_back({seed, false, runs->incumbent.sample, runs->candidate.sample});
    repeats.push_back({seed, std::move(runs->incumbent), std::move(runs->candidate)});
  }
  // One pair has one seed, so only the warm-up can show that a metric varies between seeds.
  summarise(pairs, pairs.size() == 1 ? first->sample.metrics : Metrics(), spec.objective, baseline);
  baseline.follows_clock = baseline.follows_clock && spec.workload.trusted_timing.empty();
  baseline.run_seconds = median(seconds);
  baseline.workload = steady_amounts(repeats, spec);
  Strings warnings = study_output(workload, repeats, *first, first_seed);
  for (const std::string& breach : baseline.broken_limits)
    warnings.push_back(fmt::format("the unchanged program breaks a limit: {}{}", breach,
                                   checks ? ". The search looks for a version that meets it" : ""));
  std::ranges::move(workload.review_baseline(original), std::back_inserter(warnings));
  return warnings;
}

}  // namespace arbor
