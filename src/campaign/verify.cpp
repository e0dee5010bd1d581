#include "campaign/verify.h"

#include <algorithm>

#include "base/error.h"
#include "campaign/configuration.h"
#include "campaign/export/export_record.h"
#include "campaign/opening.h"
#include "campaign/scratch.h"
#include "campaign/summary.h"
#include "exec/roots.h"
#include "source/sources.h"
#include "stats/sequential.h"

namespace arbor {
namespace {

// `claimed` is the advantage that the result was found to have.
Verification prove_again(ScratchCampaign& scratch, const Candidate& best, double claimed,
                         std::optional<double> seconds) {
  Evaluator& evaluator = scratch.calibrated(Scope::checked, seconds);
  const Spec& spec = evaluator.spec();
  const Baseline& baseline = evaluator.baseline();
  const double advantage = std::max(claimed, std::log1p(spec.objective.min_gain));
  EvalRequest request{.purpose = Purpose::proof,
                      .incumbent = evaluator.original().version.candidate,
                      .candidate = best,
                      .pairs = headline_pairs(advantage, spec.budget, baseline)};
  scratch.state().set_activity("a clean build of the result against the original");
  Evaluation proof = evaluator.evaluate(request);
  // The baseline's few runs may have understated the noise. One larger proof may then replace this one.
  if (const Effect first = proof.verdict.effect.value_or(Effect{});
      proof.verdict.reason == Reason::inconclusive && first.pairs == request.pairs) {
    request.pairs = std::min(pairs_to_prove(0.75 * advantage, first.spread), 1000);
    const Evaluation larger = request.pairs > first.pairs ? evaluator.evaluate(request) : Evaluation{};
    if (larger.has_failed() || (larger.verdict.effect && larger.verdict.effect->pairs > first.pairs)) proof = larger;
  }
  if (proof.is_void()) throw_baseline_failure(proof.failed->failure);
  if (proof.verdict.reason == Reason::out_of_budget)
    throw Error(Fault::usage, "the time ran out before the result was measured. Give a longer --time, or none");

  Verification verification{proof.verdict.effect, all_six(proof.verdict.claims), scratch.state().budget().runs()};
  // A result that was kept for meeting the limits claims no gain.
  if (Claim& faster = verification.claims.front(); verification.effect && faster.holds != true)
    faster.holds = baseline.broken_limits.empty() || claimed >= std::log1p(spec.objective.min_gain)
                       ? std::optional(false)
                       : std::nullopt;
  return verification;
}

}  // namespace

bool Verification::holds() const {
  return effect && std::ranges::none_of(claims, [](const Claim& claim) { return claim.holds == false; });
}

Verification verify_campaign(Project project, std::optional<double> seconds, Observer& observer) {
  const Summary summary = summarise(project);
  if (summary.keeps.empty())
    throw Error(Fault::usage,
                "the campaign has kept no change, so there is nothing to verify. `arbor run` searches for one");
  project.fix_config(summary.header.config);
  Configuration configuration(project);
  configuration.spec.budget = {};
  require_same_packages(configuration.spec, summary.header);
  Header header = first_header(project, configuration.spec);
  header.base = summary.header.base;
  header.roots = summary.header.roots;
  ScratchCampaign scratch(project, configuration.spec, header, "verify", observer);

  const Repository& repository = project.repository();
  Attempt<Candidate> best = summary.best.candidate;
  if (!repository.resolve(best->tree + "^{tree}")) {  // git has collected it
    Change all;
    for (const Keep& keep : summary.keeps) all.add(keep.change);
    best = GitSources(repository, configuration.spec)
               .changed({.tree = base_revision_of(header, repository, configuration.spec.target.roots).tree}, all);
  }
  if (!best) throw Error(Fault::machine, "the best version cannot be made again: {}", best.error().detail);
  return prove_again(scratch, *best, summary.effect ? summary.effect->advantage : 0, seconds);
}

Verification verify_export(const fs::path& folder, std::optional<double> seconds, Observer& observer) {
  const UnpackedExport unpacked(folder);
  ScratchCampaign scratch(unpacked.project(), unpacked.spec(), first_header(unpacked.project(), unpacked.spec()),
                          "verify", observer);
  Verification verification = prove_again(scratch, unpacked.best(), unpacked.advantage(), seconds);
  if (!unpacked.edited().empty())
    record(verification.claims, {ClaimName::reproduces, false,
                                 "these files have changed since the export, so the original cannot be made again: " +
                                     excerpt(join(unpacked.edited(), ", "), 300)});
  return verification;
}

}  // namespace arbor
