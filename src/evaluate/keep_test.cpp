#include <fmt/format.h>

#include <algorithm>

#include "evaluate/claims.h"
#include "evaluate/layout.h"
#include "evaluate/measurements.h"
#include "measure/gain_test.h"
#include "stats/limits.h"

namespace arbor {
namespace {

constexpr size_t k_pairs_for_limits = 6;
constexpr size_t k_longest_feedback = 4000;

Failure out_of_budget(const std::string& detail) {
  return {Reason::out_of_budget, detail};
}

Failure reason_for(const Comparison& comparison, const Objective& objective, int64_t plain_pairs) {
  const std::string pairs = count_of(comparison.effect ? comparison.effect->pairs : plain_pairs, "pair");
  switch (comparison.decision) {
    case Decision::gain:
      return {Reason::better,
              fmt::format("shown by {}{}", pairs, comparison.effect->method == "lockstep" ? " in lockstep" : "")};
    case Decision::loss:
      return {Reason::worse, (comparison.effect->high < 0 ? "after " : "far behind in most runs of ") + pairs};
    case Decision::no_gain:
      return {Reason::no_gain, fmt::format("below min_gain ({:.3g}%) after {}", objective.min_gain * 100, pairs)};
    case Decision::inconclusive:
      return {Reason::inconclusive, fmt::format("after {}, the evidence of a gain is too weak for a keep", pairs)};
    default:
      return out_of_budget(fmt::format("undecided after {}", pairs));
  }
}

// Warms both sides up. That pair is also the screen, if there is one; a metric that never varies needs half of it.
std::optional<Measured> first_look(const EvalRequest& request, PairedRunner& runner) {
  Workload& workload = runner.workload();
  const Spec& spec = workload.spec();
  const Baseline& baseline = workload.baseline();
  if (!runner.affords_pair()) return no_room_to_measure();
  const bool screens = request.screen_against && spec.sandbox.caches.empty() && !spec.workload.stays_up &&
                       !request.incumbent_breaks_limits;
  const auto if_hopeless = [&](const Pair& pair, const std::string& output) -> std::optional<Measured> {
    const double hope = advantages_of({pair}, spec.objective, baseline).values.at(0) + 2.5 * baseline.spread;
    if (hope > 0 && hope >= std::log1p(spec.objective.min_gain) - 1e-12) return std::nullopt;
    Verdict verdict = screened(workload, pair.candidate.metrics, pair.incumbent.metrics, true);
    verdict.feedback = clipped(last_lines(output, 80), k_longest_feedback);
    return Evaluation{verdict};
  };
  if (screens && baseline.spread == 0 && !baseline.same_output &&
      request.screen_against->contains(spec.objective.metric)) {
    const Seed seed = workload.draw_seed();
    const auto run = workload.run(runner.candidate(), seed, Side::candidate);
    if (!run) return tl::unexpected(FailedRun{Side::candidate, run.error(), seed});
    if (auto hopeless = if_hopeless({.incumbent = {*request.screen_against}, .candidate = run->sample}, run->output))
      return hopeless;
    if (!runner.affords_pair()) return no_room_to_measure();
  }
  if (const auto failed = runner.warm_up()) return tl::unexpected(*failed);
  if (!screens || runner.warm_ups().empty() || workload.has_filled_caches()) return std::nullopt;
  return if_hopeless(runner.warm_ups()[0], runner.latest_output());
}

Measured compare_speed(const EvalRequest& request, PairedRunner& runner, bool against_original) {
  const Objective& objective = runner.workload().spec().objective;
  const Baseline& baseline = runner.workload().baseline();
  const auto breaches = [&] {
    return broken_limits(runner.plain(), objective, baseline, Doubt::counts_for, against_original);
  };
  Rule rule = rule_for(runner.workload().spec(), runner.workload().baseline(), request.most_seconds);
  rule.max_pairs = static_cast<int>(
      std::min<int64_t>(rule.max_pairs, std::max<int64_t>(request.most_runs, 48) / baseline.pair_runs()));
  const auto comparison = test_for_gain(runner, rule, request.may_lockstep, [&] { return !breaches().empty(); });
  if (!comparison) return tl::unexpected(comparison.error());

  // Where the incumbent breaks a limit, meeting the limits is gain enough, after as many clean runs.
  const auto clean_pairs = [&] { return static_cast<int>(runner.plain().size() + runner.lockstep().size()); };
  const bool may_rescue = request.incumbent_breaks_limits && comparison->decision != Decision::gain;
  while (may_rescue && clean_pairs() < rule.min_pairs && breaches().empty() && runner.affords_pair(true)) {
    if (const auto failed = runner.add_plain()) return tl::unexpected(*failed);
  }

  Verdict verdict = verdict_on(runner, comparison->effect);
  verdict.notes = comparison->notes;
  if (request.screen_against) verdict.feedback = clipped(runner.latest_output(), k_longest_feedback);
  overrule(verdict, reason_for(*comparison, objective, std::ssize(runner.plain())));
  if (may_rescue &&
      !broken_limits(mirrored(runner.plain()), objective, baseline, Doubt::counts_against, false).empty()) {
    overrule(verdict, clean_pairs() < rule.min_pairs ? out_of_budget("too few clean runs to keep it")
                                                     : Failure{Reason::meets_limits, "the version before it did not"});
  }
  if (const Strings broken = breaches(); !broken.empty()) overrule(verdict, {Reason::limit_broken, join(broken, "; ")});
  return Evaluation{.verdict = verdict, .contradicts_lockstep = comparison->contradicts_lockstep};
}

// A limit that is relative to a value which varies needs the original measured again beside the winner.
std::optional<FailedRun> hold_to_limits(const PairedRunner& won, const Version& original) {
  Workload& workload = won.workload();
  const Objective& objective = workload.spec().objective;
  const auto breach = [&](const Pairs& pairs, bool against_original) -> std::optional<FailedRun> {
    const Strings broken =
        broken_limits(pairs, objective, workload.baseline(), Doubt::counts_against, against_original);
    if (broken.empty()) return std::nullopt;
    return FailedRun{Side::candidate, {Reason::limit_broken, join(broken, "; ")}};
  };
  const bool against_original = won.incumbent().candidate == original.candidate;
  if (against_original || !needs_fresh_baseline(objective, workload.baseline()))
    return breach(won.plain(), against_original);

  PairedRunner runner(workload, original, won.candidate());
  const size_t pairs = std::max<size_t>(k_pairs_for_limits / workload.baseline().runs_per_start, 3);
  for (bool warm = false; runner.plain().size() < pairs; warm = true) {
    if (!runner.affords_pair(true))
      return FailedRun{Side::candidate, out_of_budget("its limits were still to be measured")};
    auto failed = warm ? runner.add_plain() : runner.warm_up();
    if (!failed) continue;
    failed->by_original = failed->side == Side::incumbent;
    return failed;
  }
  return breach(runner.plain(), true);
}

// Why a winner that took `seconds` to measure cannot be kept after all.
std::optional<Failure> examine_winner(const PairedRunner& runner, const Version& original, double seconds,
                                      Verdict& verdict) {
  Workload& workload = runner.workload();
  if (auto luck = verdict.reason == Reason::better ? try_other_layouts(workload, runner, *verdict.effect, seconds)
                                                   : std::nullopt)
    return luck;
  if (auto failure = workload.audit(runner.incumbent(), runner.candidate())) return failure;
  const Sweep sweep = workload.sweep(runner.incumbent(), runner.candidate(), runner.plain());
  verdict.frontier = sweep.frontier;
  if (sweep.objection) return sweep.objection;
  verdict.notes.insert(verdict.notes.end(), sweep.notes.begin(), sweep.notes.end());

  const double start = workload.budget().now();
  auto failure = examine_claims(runner, original, seconds, verdict.claims);
  if (const double spent = workload.budget().now() - start; spent >= 0.1)
    verdict.notes.push_back(fmt::format("its other claims took {:.1f} s", spent));
  return failure;
}

}  // namespace

Measured test_for_keep(const EvalRequest& request, PairedRunner& runner, const Version& original) {
  const Budget& budget = runner.workload().budget();
  const double start = budget.now();
  if (request.candidate.tree != request.incumbent.tree || request.candidate.settings != request.incumbent.settings)
    runner.compare_all_output();
  if (auto early = first_look(request, runner)) return *early;
  Measured measured = compare_speed(request, runner, request.incumbent == original.candidate);
  if (!measured || measured->verdict.outcome() != Outcome::kept) return measured;

  Verdict& verdict = measured->verdict;
  // Pairs from before a resume have left no answers to look at.
  auto failed = runner.has_run() ? std::nullopt : runner.add_plain();
  if (!failed) failed = hold_to_limits(runner, original);
  if (failed && failed->side == Side::incumbent) return tl::unexpected(*failed);
  if (failed) {
    overrule(verdict, failed->failure);
    return measured;
  }
  verdict.claims = request.claims;
  record(verdict.claims,
         verdict.reason == Reason::better
             ? Claim{ClaimName::faster, true, fmt::format("{}, {}", describe(*verdict.effect), verdict.detail)}
             : Claim{ClaimName::faster, {}, "it is kept for meeting the limits, and not for a gain"});
  if (const auto failure = examine_winner(runner, original, budget.now() - start, verdict)) overrule(verdict, *failure);
  return measured;
}

}  // namespace arbor
