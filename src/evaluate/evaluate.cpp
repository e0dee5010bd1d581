#include "evaluate/evaluate.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/quantity_text.h"
#include "evaluate/claims.h"
#include "evaluate/layout.h"
#include "stats/limits.h"
#include "workload/server/sweep.h"

namespace arbor {
namespace {

constexpr size_t k_pairs_for_limits = 6;
constexpr size_t k_longest_feedback = 4000;

Failure out_of_budget(const std::string& detail) {
  return {Reason::out_of_budget, detail};
}

std::string objective_in(const Metrics& metrics, const Rig& rig) {
  const std::string& metric = rig.spec.objective.metric;
  const auto unit = rig.baseline.units.find(metric);
  return format_quantity(metrics.at(metric), unit == rig.baseline.units.end() ? "" : unit->second);
}

Verdict unmeasured() {
  return verdict_of(out_of_budget("there was no room left to measure it"));
}

Judgement judgement_of(const FailedRun& halt) {
  if (halt.side == Side::incumbent && halt.failure.reason != Reason::out_of_budget) return tl::unexpected(halt);
  return verdict_of(halt.failure);
}

void overrule(Verdict& verdict, const Failure& failure) {
  verdict.reason = failure.reason;
  verdict.detail = failure.detail;
  verdict.log = failure.log;
  verdict.verified = verdict.verified && !is_incorrect(failure.reason);
}

void hold_one_run_to_limits(Verdict& verdict, const Rig& rig) {
  if (const Strings broken = broken_limits(verdict.metrics, rig.spec.objective, rig.baseline); !broken.empty())
    overrule(verdict, {Reason::limit_broken, join(broken, "; ") + " in one run"});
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

// Only build settings differ, and the programs came out the same.
bool had_no_effect(const Version& version, const Version& incumbent) {
  const auto for_run_time = [](const Candidate& candidate) {
    Candidate rest = candidate;
    std::erase_if(rest.settings, [](const auto& setting) { return setting.second.rebuild; });
    return rest;
  };
  return for_run_time(version.candidate) == for_run_time(incumbent.candidate) && !version.build->code.empty() &&
         version.build->code == incumbent.build->code;
}

}  // namespace

struct Gate::Trial {
  const Standing& standing;
  const Version& version;
  PairedRunner runner;
  double start = 0;
};

Judgement Gate::judge(const Candidate& candidate, const Standing& standing, const Notebook& notebook) const {
  Judgement verdict = weigh(candidate, standing, notebook);
  if (const auto refuted = verdict ? refuted_claim(*verdict) : std::nullopt) record(verdict->claims, *refuted);
  return verdict;
}

Judgement Gate::weigh(const Candidate& candidate, const Standing& standing, const Notebook& notebook) const {
  const auto version = prepare(candidate, standing.incumbent, true);
  if (!version) return verdict_of(version.error());
  Trial trial{standing, *version, PairedRunner(m_rig, standing.incumbent, *version, notebook), m_rig.meter.now()};
  const Candidate& incumbent = standing.incumbent.candidate;
  if (candidate.tree != incumbent.tree || candidate.settings != incumbent.settings) trial.runner.compare_all_output();
  if (auto early = first_look(trial)) return *early;
  Judgement verdict = measure(trial);
  if (verdict && standing.sifting) verdict->feedback = clipped(trial.runner.latest_output(), k_longest_feedback);
  if (!verdict || verdict->outcome() != Outcome::kept) return verdict;

  if (const auto halt = hold_to_limits(trial)) {
    if (halt->side == Side::incumbent) return judgement_of(*halt);
    overrule(*verdict, halt->failure);
    return verdict;
  }
  const double seconds = m_rig.meter.now() - trial.start;
  const bool is_faster = verdict->reason == Reason::better;
  record(verdict->claims,
         is_faster ? Claim{ClaimName::faster, true, fmt::format("{}, {}", describe(*verdict->effect), verdict->detail)}
                   : Claim{ClaimName::faster, {}, "it is kept for meeting the limits, and not for a gain"});
  // The harness is a kernel's guard, and has been put to the test already.
  for (const Claim& claim : standing.harness_claims) {
    if (claim.name == ClaimName::guards_work) record(verdict->claims, claim);
  }
  std::optional<Failure> failure;
  if (is_faster) failure = try_other_layouts(m_rig, trial.runner, *verdict->effect, seconds);
  if (!failure && m_rig.lab.servers() != nullptr) failure = look_further(trial, *verdict);
  const double before_claims = m_rig.meter.now();
  if (!failure) failure = examine_claims(m_rig, standing.original, trial.runner, seconds, verdict->claims);
  if (const double spent = m_rig.meter.now() - before_claims; spent >= 0.1)
    verdict->notes.push_back(fmt::format("its other claims took {:.1f} s", spent));
  if (failure) overrule(*verdict, *failure);
  return verdict;
}

// A server's timed answers, and then its other operating points.
std::optional<Failure> Gate::look_further(Trial& trial, Verdict& verdict) const {
  const Version& incumbent = trial.standing.incumbent;
  // Pairs from before a resume have left no answers to look at.
  if (const auto halt = trial.runner.has_started() ? std::nullopt : trial.runner.add_plain())
    return halt->side == Side::candidate ? halt->failure : Failure{Reason::voided, halt->failure.detail};
  if (auto failure = m_rig.lab.servers()->audit(incumbent, trial.version)) return failure;
  const Sweep swept = sweep(m_rig, incumbent, trial.version, trial.runner.plain());
  verdict.frontier = swept.frontier;
  if (swept.wrong_answer) return swept.wrong_answer;
  const Strings losses = losses_in(swept.frontier);
  if (m_rig.spec.load.refuses_losses && !losses.empty()) return Failure{Reason::loses_elsewhere, join(losses, "; ")};
  if (m_rig.spec.load.refuses_losses && !swept.is_whole) return out_of_budget("its sweep was still to be measured");
  verdict.notes.insert(verdict.notes.end(), losses.begin(), losses.end());
  if (!swept.is_whole) verdict.notes.emplace_back("the budget left no room to finish its sweep");
  return std::nullopt;
}

Attempt<Version> Gate::prepare(const Candidate& candidate, const Version& incumbent, bool check) const {
  if (candidate == incumbent.candidate)
    return tl::unexpected(Failure{Reason::no_effect, "it is the same as the best version"});
  auto version = m_rig.lab.build(candidate, incumbent);
  if (!version) return version;
  if (had_no_effect(*version, incumbent)) {
    return tl::unexpected(Failure{Reason::no_effect, "the build gave the same machine code as before"});
  }
  // Before timing: wrong code is often fast.
  const auto failure = check ? m_rig.lab.check(*version, m_rig.lab.draw_seed()) : std::nullopt;
  if (failure) return tl::unexpected(*failure);
  return version;
}

// Warms both sides up. For a sift, that pair is also the screen; a metric that never varies needs half of it.
std::optional<Judgement> Gate::first_look(Trial& trial) const {
  const Spec& spec = m_rig.spec;
  const Baseline& baseline = m_rig.baseline;
  const Standing& standing = trial.standing;
  if (!trial.runner.affords_pair()) return unmeasured();
  const bool sifts =
      standing.sifting && spec.sandbox.caches.empty() && !spec.serve && !standing.incumbent_breaks_limits;
  const auto if_hopeless = [&](const Pair& pair, const std::string& output) -> std::optional<Judgement> {
    const double hope = advantages_of({pair}, spec.objective, baseline).values.at(0) + 2.5 * baseline.spread;
    if (hope > 0 && hope >= std::log1p(spec.objective.min_gain) - 1e-12) return std::nullopt;
    const std::string& metric = spec.objective.metric;
    Verdict verdict{
        .reason = Reason::screened,
        .detail = fmt::format("{} was {} in one run, against {}", metric, objective_in(pair.candidate.metrics, m_rig),
                              objective_in(pair.incumbent.metrics, m_rig)),
        .metrics = pair.candidate.metrics,
        .incumbent_metrics = pair.incumbent.metrics,
        .plain_runs = 1,
        .verified = true,
        .feedback = clipped(last_lines(output, 80), k_longest_feedback)};
    hold_one_run_to_limits(verdict, m_rig);
    return verdict;
  };

  if (sifts && baseline.spread == 0 && !baseline.same_output && standing.sifting->contains(spec.objective.metric)) {
    m_rig.meter.count_run();
    const auto run = m_rig.lab.run(trial.version, m_rig.lab.draw_seed(), Side::candidate, false);
    if (!run) return verdict_of(run.error());
    if (auto verdict = if_hopeless({.incumbent = {*standing.sifting}, .candidate = run->sample}, run->output))
      return verdict;
    if (!trial.runner.affords_pair()) return unmeasured();
  }
  if (const auto halt = trial.runner.warm_up()) return judgement_of(*halt);
  return sifts ? if_hopeless(trial.runner.warm_ups().at(0), trial.runner.latest_output()) : std::nullopt;
}

Judgement Gate::measure(Trial& trial) const {
  const Objective& objective = m_rig.spec.objective;
  PairedRunner& runner = trial.runner;

  const bool against_original = trial.standing.incumbent.candidate == trial.standing.original.candidate;
  const auto breaches = [&] {
    return broken_limits(runner.plain(), objective, m_rig.baseline, Doubt::counts_for, against_original);
  };
  Rule rule = rule_for(m_rig, trial.standing.most_seconds);
  rule.max_pairs = static_cast<int>(
      std::min<int64_t>(rule.max_pairs, std::max<int64_t>(trial.standing.most_runs, 48) / m_rig.baseline.pair_runs()));
  const auto comparison = compare(m_rig, runner, rule, [&] { return !breaches().empty(); });
  if (!comparison) return judgement_of(comparison.error());

  // Where the incumbent breaks a limit, meeting the limits is gain enough, after as many clean runs.
  const auto clean_pairs = [&] { return static_cast<int>(runner.plain().size() + runner.lockstep().size()); };
  const bool may_rescue = trial.standing.incumbent_breaks_limits && comparison->decision != Decision::gain;
  while (may_rescue && clean_pairs() < rule.min_pairs && breaches().empty() && runner.affords_pair(true)) {
    if (const auto halt = runner.add_plain()) return judgement_of(*halt);
  }

  Verdict verdict{.effect = comparison->effect,
                  .metrics = medians_of(runner.plain(), &Pair::candidate),
                  .incumbent_metrics = medians_of(runner.plain(), &Pair::incumbent),
                  .plain_runs = static_cast<int>(runner.plain().size()),
                  .verified = true,
                  .notes = comparison->notes};
  overrule(verdict, reason_for(*comparison, objective, std::ssize(runner.plain())));
  if (may_rescue &&
      !broken_limits(mirrored(runner.plain()), objective, m_rig.baseline, Doubt::counts_against, false).empty()) {
    overrule(verdict, clean_pairs() < rule.min_pairs ? out_of_budget("too few clean runs to keep it")
                                                     : Failure{Reason::meets_limits, "the version before it did not"});
  }
  if (const Strings broken = breaches(); !broken.empty()) overrule(verdict, {Reason::limit_broken, join(broken, "; ")});
  return verdict;
}

std::optional<FailedRun> Gate::hold_to_limits(Trial& trial) const {
  const Objective& objective = m_rig.spec.objective;
  const Version& original = trial.standing.original;
  const auto breach = [&](const Pairs& pairs, bool against_original) -> std::optional<FailedRun> {
    const Strings broken = broken_limits(pairs, objective, m_rig.baseline, Doubt::counts_against, against_original);
    if (broken.empty()) return std::nullopt;
    return FailedRun{Side::candidate, {Reason::limit_broken, join(broken, "; ")}};
  };
  const bool against_original = trial.standing.incumbent.candidate == original.candidate;
  if (against_original || !needs_fresh_baseline(objective, m_rig.baseline))
    return breach(trial.runner.plain(), against_original);

  PairedRunner runner(m_rig, original, trial.version, {});
  for (bool warm = false;
       runner.plain().size() < std::max<size_t>(k_pairs_for_limits / m_rig.baseline.runs_per_start, 3); warm = true) {
    if (!runner.affords_pair(true))
      return FailedRun{Side::candidate, out_of_budget("its limits were still to be measured")};
    auto halt = warm ? runner.add_plain() : runner.warm_up();
    if (!halt) continue;
    halt->by_original = halt->side == Side::incumbent;
    return halt;
  }
  return breach(runner.plain(), true);
}

Judgement Gate::screen(const Candidate& candidate, const Version& incumbent, bool verified) const {
  const auto version = prepare(candidate, incumbent, verified);
  if (!version) return verdict_of(version.error());
  const bool only_knobs =
      candidate.tree == incumbent.candidate.tree && candidate.settings == incumbent.candidate.settings;
  const bool paired = verified && m_rig.baseline.same_output && compares_all_output(m_rig.spec, only_knobs);
  Verdict verdict{.reason = Reason::screened, .plain_runs = 1, .verified = verified};
  PairedRunner runner(m_rig, incumbent, *version, {});
  for (const bool warm_up : {true, false}) {
    if (warm_up && (m_rig.spec.sandbox.caches.empty() || m_rig.spec.serve)) continue;
    if (!m_rig.meter.affords(paired ? 2 : 1, 0)) return unmeasured();
    if (paired) {
      if (const auto halt = warm_up ? runner.warm_up() : runner.add_plain()) return judgement_of(*halt);
      verdict.metrics = medians_of(runner.plain(), &Pair::candidate);
      continue;
    }
    m_rig.meter.count_run();
    const auto run = m_rig.lab.run(*version, m_rig.lab.draw_seed(), Side::candidate, warm_up);
    if (!run) return verdict_of(run.error());
    verdict.metrics = run->sample.metrics;
  }
  const std::string& metric = m_rig.spec.objective.metric;
  verdict.detail = fmt::format("{} was {} in one run", metric, objective_in(verdict.metrics, m_rig));
  hold_one_run_to_limits(verdict, m_rig);
  return verdict;
}

}  // namespace arbor
