#include "evaluate/measurements.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/quantity_text.h"
#include "base/units.h"
#include "evaluate/claims.h"
#include "evaluate/regressions.h"
#include "measure/gain_test.h"
#include "measure/lockstep.h"
#include "stats/limits.h"

namespace arbor {
namespace {

// As many as the budget affords, up to `count` in all. `spared` runs are left over, once there are a few pairs.
std::optional<FailedRun> add_plain_pairs(PairedRunner& runner, int count, int64_t spared = 0) {
  const Workload& workload = runner.workload();
  while (
      std::ssize(runner.plain()) < count && runner.affords_pair() &&
      (spared == 0 || runner.plain().size() < 4 || workload.affords_runs(spared + workload.baseline().pair_runs()))) {
    if (auto failed = runner.add_plain()) return failed;
  }
  return std::nullopt;
}

// Why lockstep does not apply; empty if it does.
std::string add_lockstep_pairs(PairedRunner& runner, int count) {
  std::string obstacle = obstacle_to_lockstep(runner.workload());
  if (obstacle.empty() && runner.plain().empty()) return "the runs are too long to try it here";
  while (obstacle.empty() && std::ssize(runner.lockstep()) < count) {
    const auto slices = plan_slices(runner.plain(), runner.lockstep());
    if (!slices)
      return "the runs are under 20 ms, or wait for a part of their time: for input, a timer, or a core that other "
             "work has";
    obstacle = runner.add_lockstep(*slices).value_or("");
  }
  if (!obstacle.empty()) return obstacle;
  return lockstep_doubt(runner.plain(), runner.lockstep(), runner.workload().baseline().spread).value_or("");
}

std::optional<Effect> plain_effect(const PairedRunner& runner) {
  return effect_of(runner.advantages(runner.plain()), "plain", runner.workload().baseline());
}

Strings clearly_broken_limits(const PairedRunner& runner) {
  return broken_limits(runner.plain(), runner.workload().spec().objective, runner.workload().baseline(),
                       Doubt::counts_for, true);
}

// Only those that the incumbent meets.
Strings newly_broken_limits(const PairedRunner& runner) {
  const Baseline& baseline = runner.workload().baseline();
  Objective one = runner.workload().spec().objective;
  Strings broken;
  for (const Limit& limit : runner.workload().spec().objective.limits) {
    one.limits = {limit};
    if (broken_limits(mirrored(runner.plain()), one, baseline, Doubt::counts_against, false).empty())
      std::ranges::move(broken_limits(runner.plain(), one, baseline, Doubt::counts_for, true),
                        std::back_inserter(broken));
  }
  return broken;
}

// A short load has other latencies than the real one, so it says nothing of the limits.
Measured screen_briefly(PairedRunner& runner) {
  if (!runner.workload().budget().affords(4, 0)) return no_room_to_measure();
  if (const auto failed = runner.add_plain(true)) return tl::unexpected(*failed);
  Verdict verdict = verdict_on(runner, std::nullopt);
  verdict.detail =
      format_gain(std::expm1(runner.advantages({runner.plain().back()}).values.at(0))) + " under a short load";
  return Evaluation{verdict};
}

// Those that fresh runs against the original can show.
void record_claims_of_proof(const PairedRunner& runner, Verdict& verdict) {
  const Spec& spec = runner.workload().spec();
  const Effect& effect = *verdict.effect;
  const Strings broken = clearly_broken_limits(runner);
  for (const Claim& claim :
       {Claim{ClaimName::faster, effect.low > 0 || effect.high <= 0 ? std::optional(effect.low > 0) : std::nullopt,
              fmt::format("{} against the original, on {}", describe(effect), count_of(effect.pairs, "fresh pair"))},
        answer_claim(runner, 1),
        broken.empty() ? examine_regressions(runner.plain(), spec.objective, runner.workload().baseline())
                       : Claim{ClaimName::nothing_worse, false, join(broken, "; ")},
        Claim{ClaimName::reproduces, true,
              fmt::format("the commit and the settings that are handed over were {} from clean{} and measured",
                          spec.target.build.empty() ? "run" : "built", spec.target.has_check() ? ", checked" : "")}})
    record(verdict.claims, claim);
}

}  // namespace

Verdict verdict_on(const PairedRunner& runner, const std::optional<Effect>& effect) {
  return {.reason = Reason::screened,
          .effect = effect,
          .metrics = medians_of(runner.plain(), &Pair::candidate),
          .incumbent_metrics = medians_of(runner.plain(), &Pair::incumbent),
          .plain_runs = static_cast<int>(runner.plain().size()),
          .verified = true};
}

void overrule(Verdict& verdict, const Failure& failure) {
  verdict.reason = failure.reason;
  verdict.detail = failure.detail;
  verdict.log = failure.log;
  verdict.verified = verdict.verified && !is_incorrect(failure.reason);
}

Verdict screened(const Workload& workload, const Metrics& metrics, const Metrics& incumbents, bool verified) {
  const Objective& objective = workload.spec().objective;
  const auto& units = workload.baseline().units;
  const auto value_in = [&](const Metrics& run) {
    return format_quantity(run.at(objective.metric),
                           units.contains(objective.metric) ? units.at(objective.metric) : "");
  };
  Verdict verdict{.reason = Reason::screened,
                  .detail = fmt::format("{} was {} in one run{}", objective.metric, value_in(metrics),
                                        incumbents.empty() ? "" : ", against " + value_in(incumbents)),
                  .metrics = metrics,
                  .incumbent_metrics = incumbents,
                  .plain_runs = 1,
                  .verified = verified};
  if (const Strings broken = broken_limits(metrics, objective, workload.baseline()); !broken.empty())
    overrule(verdict, {Reason::limit_broken, join(broken, "; ") + " in one run"});
  return verdict;
}

tl::unexpected<FailedRun> no_room_to_measure() {
  return tl::unexpected(FailedRun{Side::candidate, {Reason::out_of_budget, "there was no room left to measure it"}});
}

Measured screen(const EvalRequest& request, PairedRunner& runner) {
  Workload& workload = runner.workload();
  const Spec& spec = workload.spec();
  const bool only_knobs =
      request.candidate.tree == request.incumbent.tree && request.candidate.settings == request.incumbent.settings;
  if (request.checks > 0 && !only_knobs && workload.baseline().has_dear_starts()) return screen_briefly(runner);
  const bool paired = request.checks > 0 && workload.baseline().same_output && compares_all_output(spec, only_knobs);
  Metrics metrics;
  for (const bool warm_up : {true, false}) {
    if (warm_up && (spec.sandbox.caches.empty() || spec.workload.stays_up)) continue;
    if (!workload.budget().affords(paired ? 2 : 1, 0)) return no_room_to_measure();
    if (paired) {
      if (const auto failed = warm_up ? runner.warm_up() : runner.add_plain()) return tl::unexpected(*failed);
      metrics = medians_of(runner.plain(), &Pair::candidate);
      continue;
    }
    const Seed seed = workload.draw_seed();
    const auto run = workload.run(runner.candidate(), seed, Side::candidate, warm_up);
    if (!run) return tl::unexpected(FailedRun{Side::candidate, run.error(), seed});
    metrics = run->sample.metrics;
  }
  return Evaluation{screened(workload, metrics, {}, request.checks > 0)};
}

Measured sample(const EvalRequest& request, PairedRunner& runner) {
  auto failed = request.pairs > 0 && runner.affords_pair() ? runner.fill_caches() : std::nullopt;
  runner.repeat(request.seed);
  if (!failed) failed = add_plain_pairs(runner, request.pairs);
  if (failed) return tl::unexpected(*failed);
  Verdict verdict = verdict_on(runner, plain_effect(runner));
  if (request.lockstep_pairs > 0) verdict.detail = add_lockstep_pairs(runner, request.lockstep_pairs);
  return Evaluation{verdict};
}

// It ends as soon as the share is clearly worth keeping, as it needs no second proof of that.
Measured measure_share(const EvalRequest& request, PairedRunner& runner) {
  if (const auto failed = runner.warm_up()) return tl::unexpected(*failed);
  Rule rule = rule_for(runner.workload().spec(), runner.workload().baseline(), 0);
  rule.min_pairs = 2;
  const auto comparison = test_for_gain(runner, rule, request.may_lockstep, [&] {
    return runner.plain().size() >= 4 &&
           estimate(runner.advantages(runner.plain()).values).low(0.99) > 2 * rule.min_gain + 0.02;
  });
  if (!comparison) return tl::unexpected(comparison.error());
  Evaluation evaluation{.verdict = verdict_on(runner, comparison->effect),
                        .contradicts_lockstep = comparison->contradicts_lockstep};
  // Lockstep that was cut short has not been checked against plain runs, and so is no evidence.
  if (comparison->decision == Decision::more) evaluation.verdict.reason = Reason::inconclusive;
  return evaluation;
}

// The number of pairs is fixed beforehand, so that the interval means what it says.
Measured measure_proof(const EvalRequest& request, PairedRunner& runner) {
  Workload& workload = runner.workload();
  const double start = workload.budget().now();
  auto failed = workload.affords_runs(6) ? runner.warm_up() : std::nullopt;
  if (!failed) failed = add_plain_pairs(runner, request.pairs, workload.spec().workload.sweep_runs);
  if (failed && failed->failure.reason != Reason::out_of_budget) return tl::unexpected(*failed);
  Verdict verdict = verdict_on(runner, plain_effect(runner));
  if (!verdict.effect) return no_room_to_measure();

  verdict.claims = request.claims;
  const bool is_new = request.claims.empty();
  std::optional<Failure> failure = is_new ? workload.audit(runner.incumbent(), runner.candidate()) : std::nullopt;
  verdict.frontier = workload.sweep(runner.incumbent(), runner.candidate(), runner.plain()).frontier;
  if (is_new && !failure)
    failure = examine_claims(runner, runner.incumbent(), workload.budget().now() - start, verdict.claims);
  const Claims examined = verdict.claims;
  record_claims_of_proof(runner, verdict);
  verdict.reason = verdict.effect->low > 0 ? Reason::better : Reason::inconclusive;
  if (const Strings broken = clearly_broken_limits(runner); !broken.empty())
    overrule(verdict, {Reason::limit_broken, join(broken, "; ")});
  if (!failure || failure->reason == Reason::out_of_budget) return Evaluation{verdict};
  overrule(verdict, *failure);
  for (const Claim& claim : examined) {
    if (claim.holds == false) record(verdict.claims, claim);
  }
  if (std::ranges::count(verdict.claims, false, &Claim::holds) == 0)
    record(verdict.claims, refuted_claim(verdict).value_or(Claim{ClaimName::work_done, false, verdict.detail}));
  return Evaluation{verdict};
}

Measured compare_cases(const EvalRequest& request, PairedRunner& runner) {
  Workload& workload = runner.workload();
  if (!runner.affords_pair()) return no_room_to_measure();
  runner.allow_other_results();
  if (const auto failed = runner.warm_up()) return tl::unexpected(*failed);
  const auto differences = test_for_differences(runner, request.most_seconds);
  if (!differences) return tl::unexpected(differences.error());

  Evaluation evaluation{.verdict = verdict_on(runner, differences->overall.effect), .cases = differences->cases};
  evaluation.cases.insert(evaluation.cases.begin(), differences->overall);
  Verdict& verdict = evaluation.verdict;
  verdict.notes = differences->notes;
  std::optional<Failure> flaw = request.ignores_output ? std::nullopt : runner.other_result();
  if (!flaw && !request.ignores_output && runner.has_run())
    flaw = workload.audit(runner.incumbent(), runner.candidate());
  if (flaw && flaw->reason == Reason::out_of_budget) verdict.notes.push_back(std::exchange(flaw, {})->detail);
  if (const Strings broken = newly_broken_limits(runner); !flaw && !broken.empty())
    flaw = {Reason::limit_broken, join(broken, "; ")};
  if (flaw) overrule(verdict, *flaw);
  return evaluation;
}

}  // namespace arbor
