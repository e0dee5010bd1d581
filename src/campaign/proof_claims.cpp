#include "campaign/proof_claims.h"

#include <fmt/core.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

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

NodeId keep_behind(const Claim& failed, Goal goal, const Tree& tree) {
  const std::string& worse = failed.metric;
  const double direction = worse == "peak_memory" || goal == Goal::min ? 1 : -1;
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
