#include "evaluate/evaluate.h"

#include <algorithm>

#include "evaluate/claims.h"
#include "evaluate/measurements.h"

namespace arbor {
namespace {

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

FailedRun failed_build(Side side, const Failure& failure) {
  return {side, failure, 0, FailedRun::Step::build};
}

std::optional<FailedRun> build_both(const EvalRequest& request, Workload& workload, WarmBuilds& builds) {
  const bool must_differ = request.purpose == Purpose::keep || request.purpose == Purpose::screen;
  const auto incumbent = workload.build(request.incumbent, builds.incumbent);
  if (!incumbent) return failed_build(Side::incumbent, incumbent.error());
  builds.incumbent = *incumbent;
  if (must_differ && request.candidate == request.incumbent)
    return failed_build(Side::candidate, {Reason::no_effect, "it is the same as the best version"});

  Candidate wanted = request.candidate;
  wanted.from_clean = (wanted.from_clean || request.purpose == Purpose::proof) && !workload.spec().target.build.empty();
  const auto candidate = workload.build(wanted, *incumbent);
  if (!candidate) return failed_build(Side::candidate, candidate.error());
  builds.candidate = *candidate;
  if (must_differ && had_no_effect(*candidate, *incumbent))
    return failed_build(Side::candidate, {Reason::no_effect, "the build gave the same machine code as before"});
  return std::nullopt;
}

std::optional<FailedRun> run_checks(const EvalRequest& request, Workload& workload, const WarmBuilds& builds) {
  if (request.checks == 0) return std::nullopt;
  const Side side = request.purpose == Purpose::share ? Side::incumbent : Side::candidate;
  const Version& version = side == Side::incumbent ? builds.incumbent : builds.candidate;
  const Seed seed = request.seed == 0 ? workload.draw_seed() : request.seed;
  if (const auto failure = workload.check(version, seed))
    return FailedRun{side, *failure, seed, FailedRun::Step::check};
  return repeat_check(workload, version, request.checks - 1, 6 * workload.baseline().check_seconds).failed;
}

Measured measure(const EvalRequest& request, PairedRunner& runner, const Version& original) {
  switch (request.purpose) {
    case Purpose::check:
      return Evaluation{{.reason = Reason::screened, .verified = request.checks > 0}};
    case Purpose::screen:
      return screen(request, runner);
    case Purpose::sample:
      return sample(request, runner);
    case Purpose::keep:
      return test_for_keep(request, runner, original);
    case Purpose::share:
      return measure_share(request, runner);
    case Purpose::proof:
      return measure_proof(request, runner);
    case Purpose::compare:
      return compare_cases(request, runner);
  }
  throw std::logic_error("an evaluation has no purpose");
}

Evaluation ended_by(FailedRun failed, const EvalRequest& request, const Version& original) {
  const Candidate& version = failed.side == Side::incumbent ? request.incumbent : request.candidate;
  failed.by_original = failed.by_original || version == original.candidate;
  const bool is_void = failed.side == Side::incumbent && failed.failure.reason != Reason::out_of_budget;
  return {verdict_of(is_void ? Failure{Reason::voided,
                                       "the version that it was compared with failed: " + failed.failure.detail}
                             : failed.failure),
          failed};
}

}  // namespace

Pairs Evaluation::plain_pairs() const {
  Pairs plain = pairs;
  std::erase_if(plain, [](const Pair& pair) { return pair.lockstep; });
  return plain;
}

Evaluation evaluate(const EvalRequest& request, Workload& workload, WarmBuilds& builds, const OnPair& on_pair) {
  Pairs pairs = request.earlier;
  const auto keep_pair = [&](const Pair& pair) {
    pairs.push_back(pair);
    if (on_pair) on_pair(pair);
  };
  const auto take_steps = [&]() -> Measured {
    if (const auto failed = build_both(request, workload, builds)) return tl::unexpected(*failed);
    if (const auto failed = run_checks(request, workload, builds))
      return tl::unexpected(*failed);  // wrong code is often fast
    PairedRunner runner(workload, builds.incumbent, builds.candidate, keep_pair, request.earlier);
    return measure(request, runner, builds.original);
  };
  const Measured measured = take_steps();
  Evaluation evaluation = measured ? *measured : ended_by(measured.error(), request, builds.original);
  if (evaluation.is_void() && !evaluation.failed)  // the incumbent failed in the workload's audit
    evaluation =
        ended_by({Side::incumbent, {Reason::bench_failed, evaluation.verdict.detail}}, request, builds.original);
  evaluation.pairs = std::move(pairs);

  Verdict& verdict = evaluation.verdict;
  const bool has_claims = request.purpose == Purpose::keep || request.purpose == Purpose::proof;
  if (const auto refuted = has_claims ? refuted_claim(verdict) : std::nullopt) record(verdict.claims, *refuted);
  if (request.purpose == Purpose::proof && verdict.outcome() == Outcome::crashed)
    record(verdict.claims, {ClaimName::reproduces, false, verdict.detail});
  const bool is_for_reader =
      request.purpose == Purpose::check || request.purpose == Purpose::screen || request.purpose == Purpose::keep;
  if (verdict.verified && is_for_reader) workload.annotate(builds.candidate, verdict);
  return evaluation;
}

}  // namespace arbor
