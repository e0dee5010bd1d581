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

constexpr size_t k_pairs = 3;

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

void warn_of_limits(const Baseline& baseline, Strings& warnings) {
  for (const std::string& breach : baseline.broken_limits) {
    warnings.push_back(
        fmt::format("the unchanged program breaks a limit: {}. The search looks for a version that meets it", breach));
  }
}

// Each pair has two new starts, so the noise that it finds includes what differs from start to start.
Strings calibrate_server(const Rig& rig, const Version& original) {
  const LoadSpec& load = rig.spec.load;
  Baseline& baseline = rig.baseline;
  const auto check = [&] {
    const double start = rig.meter.now();
    if (const auto failure = rig.lab.check(original, rig.lab.draw_seed())) throw_baseline_failure(*failure);
    return rig.meter.now() - start;
  };
  check();
  baseline.check_seconds = check();  // without the start and the accuracy gate
  rig.meter.count_run();
  const auto first = rig.lab.run(original, rig.lab.draw_seed(), Side::candidate, true);
  if (!first) throw_baseline_failure(first.error());
  baseline.metrics = first->sample.metrics;
  baseline.units = first->units;
  baseline.start_seconds = first->start_seconds;
  baseline.accuracy_seconds = first->accuracy_seconds;
  baseline.runs_per_start =
      static_cast<int>(std::clamp(std::ceil(2 * first->start_seconds / first->sample.wall), 1.0, 3.0));
  // Where runs are what is short, each is worth most on a start of its own.
  if (rig.spec.budget.runs.value_or(INT64_MAX) < 150) baseline.runs_per_start = 1;
  baseline.run_seconds = first->sample.wall + first->start_seconds / baseline.runs_per_start;
  baseline.is_rough = !rig.meter.affords(baseline.pair_runs(), 1.5 * baseline.pair_seconds());
  if (baseline.is_rough) return {};

  PairedRunner runner(rig, original, original, {});
  const double start = rig.meter.now();
  while (runner.plain().empty() ||
         (runner.plain().size() < k_pairs && rig.meter.affords(48, 60 * baseline.run_seconds))) {
    if (const auto halt = runner.add_plain()) throw_baseline_failure(halt->failure);
  }
  baseline.run_seconds = (rig.meter.now() - start) / static_cast<double>(runner.plain().size()) / baseline.pair_runs();
  summarise(runner.plain(), {}, rig.spec.objective, baseline);
  baseline.follows_clock = false;  // all of its times are Arbor's own

  Strings warnings;
  warn_of_limits(baseline, warnings);
  if (contains(join(baseline.broken_limits, ""), "accuracy is") && rig.spec.serve->accuracy.empty()) {
    warnings.emplace_back(
        "the server does not repeat its own greedy answers closely enough. Set a lower limit on "
        "accuracy, or a command of your own in accuracy under [serve]");
  }
  const double counted = baseline.metrics.at("total_input_tokens") / static_cast<double>(load.requests);
  if (load.dataset.empty() && counted > 0 &&
      std::abs(counted - static_cast<double>(load.input_tokens)) > 4 + counted / 5) {
    warnings.push_back(fmt::format("a prompt of {} comes to {:.0f} tokens for this server. Scale input_tokens to suit",
                                   count_of(load.input_tokens, "word"), counted));
  }
  return warnings;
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

void throw_baseline_failure(const Failure& failure) {
  std::string advice = "Fix that, commit, and run again";
  if (!failure.remedy.empty()) {
    advice = failure.remedy;
  } else if (RE2::PartialMatch(
                 failure.log,
                 "Read-only file system|Network is unreachable|resolve host|no such host|name resolution")) {
    advice = "Commands run in a sandbox: see writable, caches and network under [sandbox], and setup under [target]";
  } else if (RE2::PartialMatch(failure.log, "(?i)(docker|podman)[^\n]*(daemon|\\.sock)")) {
    advice =
        "Commands run in a sandbox. For a server in a container, add the engine's socket to writable under [sandbox]";
  } else if (failure.reason == Reason::bad_metric) {
    advice = "Make bench and [objective] agree, and run again";
  } else if (outcome_of(failure.reason) == Outcome::crashed || failure.reason == Reason::check_failed) {
    advice += ". If it works in your shell, it may need a variable: see env under [sandbox]";
  }
  const std::string log =
      contains(failure.detail, failure.log) ? "" : "  " + replace_all(failure.log, "\n", "\n  ") + "\n";
  throw Error(Fault::baseline, "the unchanged program failed: {}\n{}{}", failure.detail, log, advice);
}

Strings calibrate(const Rig& rig, const Version& original) {
  const Spec& spec = rig.spec;
  Baseline& baseline = rig.baseline;
  baseline = {.build_seconds = original.build->seconds};
  if (rig.lab.servers() != nullptr) return calibrate_server(rig, original);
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
  const double before_runs = rig.meter.now();
  const Seed first_seed = rig.lab.draw_seed();
  const Run first_run = run(first_seed, true);
  const Metrics& first_metrics = first_run.sample.metrics;
  note_first_run(first_run, baseline);
  if (const double first_seconds = rig.meter.now() - before_runs; !rig.meter.affords(2, 2 * first_seconds)) {
    baseline.metrics = first_metrics;
    baseline.run_seconds = first_seconds;
    baseline.is_rough = true;
    return {};
  }

  Pairs pairs;
  std::vector<Repeat> repeats;
  std::set<std::string> steady_amounts;
  // Where runs are dear, the rest of the budget is better spent on candidates.
  while (pairs.empty() || (pairs.size() < k_pairs && rig.meter.affords(38, 45 * median(seconds)))) {
    const Seed seed = rig.lab.draw_seed();
    const auto& [same_seed, first, second] = repeats.emplace_back(Repeat{seed, run(seed, false), run(seed, false)});
    keep_steady(steady_amounts, amounts_in(first.report(), spec), amounts_in(second.report(), spec), pairs.empty());
    pairs.push_back({seed, false, first.sample, second.sample});
  }
  // One pair has one seed, so only the warm-up can show that a metric varies between seeds.
  summarise(pairs, pairs.size() == 1 ? first_metrics : Metrics(), spec.objective, baseline);
  baseline.run_seconds = median(seconds);
  baseline.workload = {steady_amounts.begin(), steady_amounts.end()};
  for (const std::string& name : spec.objective.workload.value_or(Strings())) {
    if (!steady_amounts.contains(name))
      throw Error(Fault::baseline,
                  "workload under [objective] names {}, which bench does not report alike on two runs of one seed. "
                  "Print it, or take it out",
                  name);
  }

  Strings warnings = study_output(rig, repeats, first_run, first_seed);
  warn_of_limits(baseline, warnings);
  return warnings;
}

}  // namespace arbor
