#include "campaign/proof_claims.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "evaluate/claims.h"
#include "evaluate/regressions.h"

namespace arbor {
namespace {

// The evidence is that of the keeps with a doubt, if there are any; else that of those which changed the sources.
Claim of_all(const std::vector<const Node*>& keeps, ClaimName name) {
  constexpr size_t k_most_cited = 3;
  const auto claim_of = [&](const Node& keep) { return all_six(keep.verdict->claims).at(static_cast<size_t>(name)); };
  enum Weight { doubt, patch, other };
  std::map<Weight, std::vector<std::pair<std::string, Strings>>> by_weight;  // each evidence with its nodes
  for (const Node* keep : keeps) {
    const Claim own = claim_of(*keep);
    auto& cited = by_weight[own.holds != true ? doubt : keep->action.change.patches.empty() ? other : patch];
    auto same = std::ranges::find_if(cited, [&](const auto& entry) { return entry.first == own.evidence; });
    if (same == cited.end()) same = cited.insert(same, {own.evidence, {}});
    same->second.push_back(fmt::format("#{}", keep->id));
  }
  const auto& [weight, cited] = *by_weight.begin();
  const auto is_shared = [&](const std::string& evidence) {
    return std::ranges::all_of(keeps, [&](const Node* keep) { return claim_of(*keep).evidence == evidence; });
  };
  Strings parts;
  for (const auto& [evidence, nodes] : std::span(cited).first(std::min(cited.size(), k_most_cited)))
    parts.push_back(is_shared(evidence) ? evidence : fmt::format("for {}, {}", join(nodes, " and "), evidence));
  if (cited.size() > k_most_cited) parts.push_back(fmt::format("and {} more", cited.size() - k_most_cited));
  return {name, weight == doubt ? std::nullopt : std::optional(true), join(parts, "; ")};
}

Claim faster_claim(const Proof& proof) {
  const Effect& effect = *proof.effect;
  return {ClaimName::faster, effect.low > 0 || effect.high <= 0 ? std::optional(effect.low > 0) : std::nullopt,
          fmt::format("{} against the original, on {}", describe(effect), count_of(effect.pairs, "fresh pair"))};
}

}  // namespace

Claims claims_of_keeps(const std::vector<const Node*>& keeps) {
  Claims claims = all_six({});
  for (Claim& claim : claims)
    claim = keeps.empty() ? Claim{claim.name, {}, "no change was kept"} : of_all(keeps, claim.name);
  return claims;
}

Claims claims_before_proof(const Tree& tree) {
  std::vector<const Node*> keeps;
  for (const Keep& keep : tree.keeps()) keeps.push_back(&tree.at(keep.node));
  Claims claims = claims_of_keeps(keeps);
  for (const ClaimName name : {ClaimName::faster, ClaimName::reproduces})
    record(claims, {name, {}, "the closing proof has not measured it"});
  return claims;
}

Claims claims_of_proof(const Rig& rig, const Tree& tree, const PairedRunner& runner, const Proof& proof,
                       double seconds) {
  Claims claims = claims_before_proof(tree);
  const bool was_examined =
      std::ranges::none_of(tree.keeps(), [&](const Keep& keep) { return tree.at(keep.node).verdict->claims.empty(); });
  // Keeps of release 0.1.0 have faced none of this, and now do so together.
  if (!was_examined) claims.clear();
  const auto failure = was_examined ? std::nullopt : examine_claims(rig, runner.incumbent(), runner, seconds, claims);
  if (failure && failure->reason != Reason::out_of_budget) {
    record(claims, refuted_claim(verdict_of(*failure)).value_or(Claim{ClaimName::guards_work, false, failure->detail}));
    return claims;
  }
  record(claims, faster_claim(proof));
  record(claims, answer_claim(rig, runner, 1));
  record(claims, proof.broken_limits.empty() ? examine_regressions(runner.plain(), rig.spec.objective, rig.baseline)
                                             : Claim{ClaimName::nothing_worse, false, join(proof.broken_limits, "; ")});
  record(claims, {ClaimName::reproduces, true,
                  fmt::format("the commit and the settings that are handed over were {} from clean{} and measured",
                              rig.spec.target.build.empty() ? "run" : "built",
                              rig.spec.target.has_check() ? ", checked" : "")});
  return claims;
}

NodeId keep_behind(const Claim& failed, const Proof& proof, const Rig& rig, const Tree& tree) {
  // The evidence begins with the case that got worse, if it is no matter of memory.
  std::string worse = "peak_memory";
  for (const auto& [name, value] : proof.after) {
    if (failed.evidence.starts_with(excerpt(name) + " ")) worse = name;
  }
  const double direction = worse == "peak_memory" || rig.spec.objective.goal == Goal::min ? 1 : -1;
  const auto blame = [&](const Keep& keep) {
    const Verdict& verdict = *tree.at(keep.node).verdict;
    if (failed.name != ClaimName::nothing_worse)
      return verdict.claims.empty() ? (keep.change.patches.empty() ? 1.0 : 2.0) : 0.0;
    if (!verdict.metrics.contains(worse) || !verdict.incumbent_metrics.contains(worse)) return 0.0;
    const double before = verdict.incumbent_metrics.at(worse);
    return direction * (verdict.metrics.at(worse) - before) / std::max(std::abs(before), 1e-300);
  };
  return std::ranges::max_element(tree.keeps().rbegin(), tree.keeps().rend(), {}, blame)->node;
}

}  // namespace arbor
