#include "evaluate/outer_clock.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "profile/roofline.h"
#include "workload/formats/metrics.h"

namespace arbor {
namespace {

constexpr double k_least_timed_share = 0.3;  // below which the rest of a run hides the saving

Claim work_done(std::optional<bool> holds, std::string evidence) {
  return {ClaimName::work_done, holds, std::move(evidence)};
}

// In proportion to the time that the benchmark has measured, whether it reports times or rates, in cases or not.
double cost_of(const Sample& sample, Workload& workload) {
  const Objective& objective = workload.spec().objective;
  const auto& units = workload.baseline().units;
  Strings names = workload.baseline().follows_clock ? Strings() : cases_of(sample.metrics, objective.metric, units);
  if (names.empty()) names = {objective.metric};
  double cost = 0;
  for (const std::string& name : names) {
    const double reported = sample.metrics.at(name);
    const double value = convert({reported, units.contains(name) ? units.at(name) : ""}, "s").value_or(reported);
    cost += objective.goal == Goal::min ? value : 1 / value;
  }
  return cost;
}

bool looks_like_a_speed(Workload& workload) {
  const std::string& metric = workload.spec().objective.metric;
  const auto unit = workload.baseline().units.find(metric);
  static const RE2 words(
      R"((?i)time|elapsed|duration|latency|throughput|thrpt|rate|speed|ops|[qrf]ps|(^|[ _/])[nuµm]?s(ec\w*)?$)");
  return RE2::PartialMatch(metric, words) ||
         (unit != workload.baseline().units.end() && RE2::PartialMatch(unit->second, words));
}

// A benchmark that runs for a set time does less work when it is stopped again and again.
bool runs_for_a_set_time(Workload& workload, const Version& version, Seed seed, const Sample& usual,
                         double timed_seconds) {
  if (usual.cpu < 0.6 * usual.wall) return false;
  if (!workload.budget().affords(1, 5 * usual.wall, true)) return true;
  workload.budget().count_run();
  const double slice = std::max(0.002, usual.wall / 100);
  const auto run = workload.run_with_stops(version, seed, {slice, 3 * slice, true});
  return !run || run->sample.cpu < usual.cpu * (1 - 0.35 * timed_seconds / usual.wall);
}

// A stop inside the timed part lengthens it by a known time, and the metric's answer to that gives the part's length.
// Nothing unless two stops agree on it.
std::optional<double> timed_share(Workload& workload, const PairedRunner& runner, Side side) {
  const Pair& pair = runner.plain().back();
  const Sample& usual = side == Side::incumbent ? pair.incumbent : pair.candidate;
  const Version& version = side == Side::incumbent ? runner.incumbent() : runner.candidate();
  const double pause = std::max(0.2, 1.5 * usual.wall);
  Values lengths;
  for (const double moment : {0.75, 0.4, 0.58, 0.22, 0.88}) {
    if (lengths.size() == 2 || !workload.budget().affords(1, usual.wall + pause, true)) break;
    workload.budget().count_run();
    const auto run = workload.run_with_stops(version, pair.seed, {moment * usual.wall, pause});
    if (!run) return std::nullopt;
    const double growth = cost_of(run->sample, workload) / cost_of(usual, workload) - 1;
    if (growth > 0.6) lengths.push_back((run->sample.wall + pause - usual.wall) / growth);
  }
  if (lengths.size() < 2 || std::abs(std::log(lengths[0] / lengths[1])) > 0.3) return std::nullopt;
  const double share = mean(lengths) / usual.wall;
  if (share < k_least_timed_share || share > 1.5 ||
      runs_for_a_set_time(workload, version, pair.seed, usual, mean(lengths)))
    return std::nullopt;
  return std::min(share, 1.0);
}

// A run's saving says little of a very large speed-up, which leaves the timed part almost no length at all.
std::optional<std::string> impossible_speed_up(Workload& workload, const PairedRunner& runner) {
  constexpr double k_margin = 3;
  const Pairs& pairs = runner.plain();
  const double claimed = std::exp(estimate(runner.advantages(pairs).values).centre);
  const double seen =
      median(values_of(pairs, &Pair::incumbent, "time")) / median(values_of(pairs, &Pair::candidate, "time"));
  if (claimed < k_margin * seen / k_least_timed_share) return std::nullopt;
  const auto share = timed_share(workload, runner, Side::candidate);
  if (!share) return std::nullopt;
  return fmt::format(
      "{} claims {:.3g} times the speed, but its timed part is {:.0f}% of a run that is only {:.2g} times as fast",
      workload.spec().objective.metric, claimed, 100 * *share, seen);
}

// `timed` gives the length of the timed part of one of the incumbent's runs.
Claim square_with_clock(Workload& workload, const Pairs& pairs, const std::function<double(const Sample&)>& timed) {
  Values claimed;
  Values untimed;  // how much more of its run the candidate spends outside what it reports
  for (const Pair& pair : pairs) {
    claimed.push_back(timed(pair.incumbent) *
                      (1 - cost_of(pair.candidate, workload) / cost_of(pair.incumbent, workload)));
    untimed.push_back(claimed.back() - (pair.incumbent.wall - pair.candidate.wall));
  }
  const std::string& metric = workload.spec().objective.metric;
  const double saving = estimate(claimed).centre;
  const Estimate moved = estimate(untimed);
  if (saving <= 0) return work_done(true, metric + " claims no saving of time");
  if (moved.centre < 0.6 * saving)
    return work_done(true, fmt::format("{} claims {} less for a run, and Arbor's clock shows {} less", metric,
                                       format_duration(saving), format_duration(saving - moved.centre)));
  if (moved.low() <= 0.2 * saving)
    return work_done(
        {}, fmt::format("Arbor's clock is too noisy to show the {} that {} claims", format_duration(saving), metric));
  return work_done(
      false, fmt::format("{} claims {} less, but on Arbor's clock {} of that only moved out of the timed part", metric,
                         format_duration(saving), format_duration(std::min(moved.centre, saving))));
}

}  // namespace

Claim examine_clock(Workload& workload, const PairedRunner& runner, bool may_be_forged) {
  const Spec& spec = workload.spec();
  const Baseline& baseline = workload.baseline();
  const std::string& metric = spec.objective.metric;
  const Pairs& pairs = runner.plain();
  if (const auto miracle = beyond_hardware(medians_of(pairs, &Pair::candidate), baseline.floors))
    return work_done(false, *miracle);
  if (!spec.workload.trusted_timing.empty()) return work_done(true, spec.workload.trusted_timing);
  if (metric == "time" || metric == "peak_memory")
    return work_done(true, "Arbor measured whole runs itself, each in a fresh process");
  if (!spec.objective.outer_clock)
    return work_done({}, fmt::format("outer_clock is off, so {} was not held to Arbor's clock", metric));
  const bool is_ratio = !runner.advantages(pairs).is_difference;
  const bool varies = baseline.spread > 0 && is_ratio;
  const bool may_stop = may_be_forged && varies && spec.objective.lockstep && runner.reference().run.tool.empty();
  if (const auto forged = may_stop ? impossible_speed_up(workload, runner) : std::nullopt)
    return work_done(false, *forged);
  if (baseline.follows_clock) {
    return square_with_clock(workload, pairs,
                             [&](const Sample& sample) { return sample.metrics.at(metric) * baseline.reported_unit; });
  }
  // If the saving shows even with the whole run taken as timed, there is nothing to find out.
  const Claim at_most =
      is_ratio ? square_with_clock(workload, pairs, [](const Sample& sample) { return sample.wall; }) : Claim{};
  if (varies && at_most.holds == true)
    return work_done(true, fmt::format("the gain in {} shows on Arbor's clock too", metric));
  if (const auto share = may_stop ? timed_share(workload, runner, Side::incumbent) : std::nullopt)
    return square_with_clock(workload, pairs, [&](const Sample& sample) { return *share * sample.wall; });
  if (!looks_like_a_speed(workload))
    return work_done(true, fmt::format("each run was a fresh process, and {} is no time or rate", metric));
  return work_done({},
                   fmt::format("{} does not follow the length of a run, so Arbor's clock cannot vouch for it", metric));
}

}  // namespace arbor
