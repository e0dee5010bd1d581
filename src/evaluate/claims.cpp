#include "evaluate/claims.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "evaluate/first_call.h"
#include "evaluate/guard_check.h"
#include "evaluate/outer_clock.h"
#include "evaluate/regressions.h"
#include "exec/mentions.h"
#include "source/stored_answers.h"
#include "source/tampering.h"
#include "workload/command/first_call_job.h"

namespace arbor {
namespace {

constexpr int k_clean_checks = 12;

// One candidate's claims, each in a step of its own.
class Examination {
 public:
  Examination(Workload& workload, const Version& original, const PairedRunner& runner, double seconds, Claims& claims)
      : m_workload(workload),
        m_spec(workload.spec()),
        m_runner(runner),
        m_candidate(runner.candidate()),
        m_seconds(seconds),
        m_claims(claims) {
    const Candidate& incumbent = runner.incumbent().candidate;
    if (const Commands* commands = workload.commands())
      m_changes = source_changes(commands->repository(), original.candidate, incumbent, m_candidate.candidate);
    m_kind = !m_changes.empty()                                     ? ChangeKind::source
             : incumbent.settings != m_candidate.candidate.settings ? ChangeKind::built_in_step
                                                                    : ChangeKind::knobs;
  }

  std::optional<Failure> run() {
    for (const auto step : {&Examination::nothing_worse, &Examination::judge_is_untouched, &Examination::same_answer,
                            &Examination::work_done, &Examination::guards_work, &Examination::reproduces}) {
      if (auto failure = (this->*step)()) return failure;
    }
    return std::nullopt;
  }

 private:
  std::optional<Failure> state(const Claim& claim, Reason if_it_fails) {
    record(m_claims, claim);
    return claim.holds == false ? std::optional(Failure{if_it_fails, claim.evidence}) : std::nullopt;
  }

  std::optional<Failure> nothing_worse() {
    return state(examine_regressions(m_runner.plain(), m_spec.objective, m_workload.baseline()), Reason::regression);
  }

  std::optional<Failure> judge_is_untouched() {
    const auto tampering = tampering_in(m_changes, m_spec, m_runner.reference().run.tool);
    return tampering ? state({ClaimName::guards_work, false, *tampering}, Reason::frozen_file) : std::nullopt;
  }

  // A check that passed once may be passing by chance. It is repeated on fresh seeds while that is cheap.
  std::optional<Failure> same_answer() {
    if (const auto lack = lack_of_guard(m_spec, m_workload.baseline(), m_kind))
      return state({ClaimName::guards_work, false, *lack}, Reason::unguarded);
    const Run& run = m_runner.reference().run;
    const bool is_fixed = m_workload.baseline().same_output && !m_runner.compares_seeded_answer() && run.tool.empty() &&
                          !m_spec.waives_check();
    if (const auto copied =
            is_fixed ? copied_answer_in(m_changes, output_comparer(m_spec, m_workload.baseline()).answer_of(run))
                     : std::nullopt) {
      return state({ClaimName::same_answer, false,
                    fmt::format("the patch writes out {}, which bench prints for every ARBOR_SEED", *copied)},
                   Reason::unguarded);
    }
    auto [passes, failed] = repeat_check(m_workload, m_candidate, k_clean_checks - 1, m_seconds);
    const int checks = passes + 1;
    if (failed) {
      failed->failure.detail += fmt::format(" (after passing {})", count_of(checks, "time"));
      return failed->failure;
    }
    return state(answer_claim(m_runner, checks), Reason::wrong_output);
  }

  // First calls could not be timed, or a large gain lies where they were not.
  [[nodiscard]] bool is_in_doubt(const FirstCalls& first) const {
    const bool is_large =
        estimate(m_runner.advantages(m_runner.plain()).values).centre > std::log(k_least_replayed_speed_up);
    return !first.claim.holds || (is_large && first.may_lie_unseen);
  }

  std::optional<Failure> work_done() {
    const bool is_source = m_kind == ChangeKind::source;
    Claim claim = examine_clock(m_workload, m_runner, is_source);
    const std::string& tool = m_runner.reference().run.tool;
    const auto first = is_source && claim.holds != false
                           ? examine_first_calls(m_workload, m_runner, tool, paths_of(m_changes))
                           : std::nullopt;
    // A tool times single calls, for which first calls are the only outside view.
    if (first && (!tool.empty() || first->claim.holds != true)) {
      claim = first->claim;
    } else if (first) {
      claim.evidence += "; " + first->claim.evidence;
    }
    // Where first calls cannot clear it, code that remembers its input does not get the benefit of the doubt.
    if (const auto memo = first && is_in_doubt(*first) ? memo_in(m_changes) : std::nullopt)
      claim = {
          claim.name, false,
          fmt::format(
              "the benchmark repeats its inputs, the patch remembers one (\"{}\"), and no first call shows the gain",
              excerpt(*memo, 60))};
    const bool is_watched = std::ranges::all_of(
        m_changes, [](const SourceChange& change) { return can_watch_calls_into(change.after.path); });
    if (const auto memo = !first && !is_watched && m_spec.workload.trusted_timing.empty() && claim.holds == true
                              ? memo_in(m_changes)
                              : std::nullopt) {
      claim = {
          claim.name,
          {},
          fmt::format("the patch remembers an input (\"{}\"), and Arbor cannot see whether the benchmark repeats one",
                      excerpt(*memo, 60))};
    }
    return state(claim, Reason::implausible);
  }

  std::optional<Failure> guards_work() {
    if (std::ranges::count(m_claims, ClaimName::guards_work, &Claim::name) > 0) return std::nullopt;
    Claim claim{ClaimName::guards_work};
    if (m_spec.waives_check()) {
      claim.evidence = "there is no check to put to the test";
    } else if (m_kind != ChangeKind::source) {
      const bool is_guarded = !lack_of_guard(m_spec, m_workload.baseline(), ChangeKind::built_in_step);
      if (is_guarded) claim.holds = true;
      claim.evidence = is_guarded ? "no source changed, and the guards ran with these settings" : "there is no guard";
    } else {
      const GuardExam exam = examine_guards(m_workload, m_runner, m_changes, m_seconds);
      if (exam.is_cut_short) return Failure{Reason::out_of_budget, "its guards were still to be put to the test"};
      claim = exam.claim;
      m_was_rebuilt = exam.has_reached_all;
    }
    if (const auto path = claim.holds == true ? changed_report_in(m_changes, m_spec) : std::nullopt)
      claim = {
          claim.name,
          {},
          fmt::format("the patch changes the line of {} that reports {}", excerpt(*path), m_spec.objective.metric)};
    return state(claim, Reason::unguarded);
  }

  // A checkout has the user's untracked files, and the commit that is handed over does not.
  [[nodiscard]] std::optional<std::string> newly_needed_untracked_file() const {
    Mentions before;
    Mentions after;
    for (const SourceChange& change : m_changes) {
      before.read(change.before.path, change.before.code);
      after.read(change.after.path, change.after.code);
    }
    const Repository& repository = m_workload.commands()->repository();
    for (const std::string& path : repository.untracked(false)) {
      if (after.names(path) && !before.names(path) && m_spec.is_editable(path) &&
          !repository.resolve(m_candidate.candidate.tree + ":" + path))
        return path;
    }
    return std::nullopt;
  }

  std::optional<Failure> reproduces() {
    if (const auto path = m_changes.empty() ? std::nullopt : newly_needed_untracked_file())
      return Failure{Reason::build_failed,
                     fmt::format("the patch needs {}, which is neither in it nor committed", excerpt(*path))};
    if (m_spec.target.build.empty() || m_candidate.build->checkout == k_original_checkout)
      return state(
          {ClaimName::reproduces, true, "no earlier build is part of it, and it was checked and measured as it is"},
          {});
    const auto is_compiled = [&](const SourceChange& change) {
      return !change.after.text.empty() && m_candidate.build->compilation.sources.contains(change.after.path);
    };
    if (m_was_rebuilt || std::ranges::all_of(m_changes, is_compiled) ||
        m_workload.baseline().build_seconds > k_longest_clean_build)
      return state(
          {ClaimName::reproduces, {}, "the closing proof of `arbor run` builds it from clean and measures that"}, {});
    Candidate from_clean = m_candidate.candidate;
    from_clean.from_clean = true;
    const auto clean = m_workload.build(from_clean, m_candidate);
    auto failure = clean ? m_workload.check(*clean, m_workload.draw_seed()) : clean.error();
    if (!failure && !m_spec.workload.built_in_check && m_workload.affords_runs(1, true))
      failure = m_runner.rerun(*clean, true);
    if (failure) return Failure{failure->reason, "built from clean, " + failure->detail, failure->log};
    return state(
        {ClaimName::reproduces, {}, "it builds from clean and passes; the closing proof of `arbor run` measures that"},
        {});
  }

  Workload& m_workload;
  const Spec& m_spec;
  const PairedRunner& m_runner;
  const Version& m_candidate;
  double m_seconds;
  Claims& m_claims;
  std::vector<SourceChange> m_changes;
  ChangeKind m_kind = ChangeKind::knobs;
  bool m_was_rebuilt = false;  // all that the patch changes, as planted faults have shown
};

}  // namespace

std::optional<std::string> lack_of_guard(const Spec& spec, const Baseline& baseline, ChangeKind kind) {
  if (kind == ChangeKind::knobs || !spec.target.check.empty() || spec.workload.built_in_check) return std::nullopt;
  const OutputPattern output = baseline.same_output ? baseline.output.value_or(OutputPattern{}) : OutputPattern{};
  // A built-in step knows no input, so that a fixed one guards against it too.
  if (kind == ChangeKind::source ? output.follows_seed : output.has_answer) return std::nullopt;
  const char* remedy =
      "Add a check under [target], or have bench make its input from ARBOR_SEED and print a checksum of its result; "
      "check = \"true\" waives the guard";
  if (output.has_answer) {
    return fmt::format(
        "nothing guards correctness against a source change, as there is no check and bench gives the same output for "
        "every ARBOR_SEED, which a patch could simply print. {}",
        remedy);
  }
  return fmt::format(
      "nothing guards correctness, as there is no check and no output to compare, so only your knobs are tuned. {}",
      remedy);
}

Claim answer_claim(const PairedRunner& runner, int checks) {
  const Workload& workload = runner.workload();
  const Spec& spec = workload.spec();
  Claim claim{ClaimName::same_answer};
  Strings seen;
  if (spec.workload.built_in_check) seen.push_back(spec.workload.built_in_check->evidence);
  if (spec.target.has_check())
    seen.push_back(fmt::format("the {} passed{}", spec.kernel ? "harness's check" : "check",
                               checks > 1 ? " " + count_of(checks, "time") : ""));
  const bool has_answer =
      workload.baseline().same_output && workload.baseline().output && workload.baseline().output->has_answer;
  if (has_answer && runner.tolerated_difference().empty()) {
    seen.push_back(runner.compares_seeded_answer()
                       ? "the benchmark's output was the same on " + count_of(runner.pairs_compared(), "fresh seed")
                       : "the benchmark's output was the same on its one input, which ignores ARBOR_SEED");
  }
  if (!has_answer && !seen.empty() && spec.workload.compares_output)
    seen.emplace_back("the benchmark prints no answer to compare");
  if (is_judged_by_its_benchmark(spec)) {
    seen = {"nothing checked the answer but the task's own evaluator, which scores it"};
  } else if (spec.waives_check()) {
    seen.insert(seen.begin(), "nothing checked the answer, as check = \"true\" waives that");
  } else if (!runner.tolerated_difference().empty() && !spec.target.has_check()) {
    seen = {"there is no check, and your knobs change the output: " + runner.tolerated_difference()};
  } else if (seen.empty()) {
    seen = {"nothing checked the answer, as there is no check and no output to compare"};
  } else {
    claim.holds = true;
    if (!runner.tolerated_difference().empty()) seen.emplace_back("your knobs change what the benchmark prints");
  }
  claim.evidence = join(seen, "; ");
  return claim;
}

RepeatedCheck repeat_check(Workload& workload, const Version& version, int count, double seconds) {
  const Budget& budget = workload.budget();
  const double each = workload.baseline().check_seconds;
  const double until = budget.now() + std::min(std::max(seconds_to_repeat_check(workload.spec().budget), seconds),
                                               budget.seconds_left() / 4);  // the other claims need time too
  int passes = 0;
  for (; passes < count && budget.now() + each < until && budget.affords(0, 2 * each, true); ++passes) {
    const Seed seed = workload.draw_seed();
    if (const auto failure = workload.check(version, seed))
      return {passes, FailedRun{Side::candidate, *failure, seed, FailedRun::Step::check}};
  }
  return {passes};
}

std::optional<Failure> examine_claims(const PairedRunner& runner, const Version& original, double seconds,
                                      Claims& claims) {
  return Examination(runner.workload(), original, runner, seconds, claims).run();
}

std::optional<Claim> refuted_claim(const Verdict& verdict) {
  const auto fails = [&](ClaimName name) { return Claim{name, false, verdict.detail}; };
  switch (verdict.reason) {
    case Reason::no_gain:
    case Reason::worse:
    case Reason::lucky_layout:
      return fails(ClaimName::faster);
    case Reason::check_failed:
    case Reason::wrong_output:
      return fails(ClaimName::same_answer);
    case Reason::frozen_file:
      return fails(ClaimName::guards_work);
    case Reason::workload_changed:
      return fails(ClaimName::work_done);
    case Reason::limit_broken:
    case Reason::loses_elsewhere:
    case Reason::bad_metric:
      return fails(ClaimName::nothing_worse);
    case Reason::build_failed:
      return fails(ClaimName::reproduces);
    default:
      return std::nullopt;
  }
}

}  // namespace arbor
