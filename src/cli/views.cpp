#include "cli/views.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/quantity_text.h"
#include "base/text.h"
#include "campaign/usage.h"

namespace arbor {

NodeDetails details_of(const Node& node, const Store& store, const Summary& summary,
                       const std::map<NodeId, Bill>& bills) {
  const std::string diff = node.ended(Reason::withdrawn) ? "" : join(node.action.change.patches, "");
  return {node,
          decode_text(diff),
          store.pairs(node.id, "gate"),
          node.action.kernel.empty() ? summary.spec.objective.metric : micro_objective().metric,
          bills.contains(node.id) ? bills.at(node.id) : Bill{},
          units_of(node, summary.header)};
}

UnitNames units_of(const Node& node, const Header& header) {
  const auto micro = header.micro_baselines.find(node.action.kernel);
  return (micro == header.micro_baselines.end() ? header.baseline : micro->second).units;
}

std::string_view name_of(Speaker speaker) {
  return speaker == Speaker::system ? "system" : speaker == Speaker::user ? "arbor" : "model";
}

std::string usage_line(const Setting& setting) {
  return join(usage_of(setting), "; ") + (setting.ties_to_cpu ? " (ties the binary to this kind of CPU)" : "");
}

std::string metric_text(const std::string& name, double value, const UnitNames& units) {
  return format_quantity(value, units.contains(name) ? units.at(name) : "");
}

std::string reservations_of(const Claims& claims) {
  std::map<std::string, Strings> by_standing;
  for (const Claim& claim : all_six(claims)) {
    if (claim.holds != true) by_standing[standing_of(claim)].push_back(name_of(claim.name));
  }
  Strings parts;
  for (const auto& [standing, names] : by_standing) parts.push_back(standing + ": " + join(names, ", "));
  return join(parts, "; ");
}

Claims claims_worth_showing(const Node& node) {
  if (!node.verdict || !node.parent) return {};
  const Claims& examined = node.verdict->claims;
  Claims claims = all_six(examined);
  std::erase_if(claims, [&](const Claim& claim) {
    return !node.ended(Outcome::kept) && std::ranges::find(examined, claim.name, &Claim::name) == examined.end();
  });
  return claims;
}

Metrics worth_showing(Metrics metrics, const Spec& spec) {
  const Strings& usual = spec.workload.shown_metrics;
  const Strings needed = spec.needed_metrics();
  std::erase_if(metrics, [&](const auto& metric) {
    return !usual.empty() && !is_among(metric.first, usual) && !is_among(metric.first, needed);
  });
  return metrics;
}

std::string title_of(const Keep& keep, const Node& node) {
  return keep.change.patches.empty() && keep.change.settings.empty() ? describe(keep.change.knobs) : node.action.title;
}

Share share_for(const Keep& keep, const std::optional<Proof>& proof) {
  if (!proof) return {keep.node};
  const auto found = std::ranges::find(proof->shares, keep.node, &Share::node);
  return found == proof->shares.end() ? Share{keep.node} : *found;
}

Strings usage_lines(const Summary& summary) {
  const Candidate& best = summary.best.candidate;
  Strings lines;
  // The branch has no part in a change to other roots alone.
  const auto names_own_file = [&](std::string_view line) {
    return (line.starts_with("+++ ") || line.starts_with("diff --git ")) &&
           std::ranges::none_of(summary.spec.target.roots,
                                [&](const SourceRoot& root) { return contains(line, " b/" + root.folder() + "/"); });
  };
  const auto changes_repository = [&](const Keep& keep) {
    const std::string patches = join(keep.change.patches, "");
    return std::ranges::any_of(lines_of(patches), names_own_file);
  };
  if (best.tree != summary.kept.at(k_root).candidate.tree &&
      (summary.spec.target.roots.empty() || std::ranges::any_of(summary.keeps, changes_repository)))
    lines.push_back("git merge " + summary.header.branch);
  for (const SourceRoot& package : packages_among(summary.spec.target.roots)) {
    const auto changes_it = [&](const Keep& keep) {
      return contains(join(keep.change.patches, ""), package.folder() + "/");
    };
    if (std::ranges::any_of(summary.keeps, changes_it))
      lines.push_back(fmt::format("for the changes to {}, `arbor apply` writes a patch", package.name));
  }
  for (const SourceRoot& root : repositories_among(summary.spec.target.roots)) {
    if (const RootHistory& history = summary.header.roots.at(root.name); history.published != history.base)
      lines.push_back(fmt::format("git -C {} merge {}", shell_quote(root.path), summary.header.branch));
  }
  std::ranges::move(setting_instructions(best, summary.spec), std::back_inserter(lines));
  for (const auto& [group, setting] : best.settings) {
    if (setting.ties_to_cpu)
      lines.push_back(fmt::format("(\"{}\" ties the binary to this kind of CPU)", setting.title));
  }
  return lines;
}

std::string describe(const Bill& bill) {
  const std::string known =
      fmt::format("${:.{}f}", bill.known_dollars, bill.known_dollars > 0 && bill.known_dollars < 0.1 ? 4 : 2);
  const std::string cost = bill.dollars()           ? known
                           : bill.known_dollars > 0 ? known + " and an unknown cost"
                                                    : "an unknown cost";
  const Usage& usage = bill.usage;
  return fmt::format("{} ({}{})", cost, count_of(bill.requests, "request"),
                     usage.prompt() == 0 ? ""
                                         : fmt::format("; {} tokens in, {} of them cached, and {} out", usage.prompt(),
                                                       usage.cached, usage.output));
}

std::optional<double> share_of(const Share& share, const Proof& proof) {
  const auto worth = [](const Share& one) {
    return one.effect ? std::max(one.effect->is_difference ? one.effect->value : one.effect->advantage, 0.0) : 0;
  };
  double total = 0;
  for (const Share& other : proof.shares) total += worth(other);
  const bool all_measured =
      std::ranges::all_of(proof.shares, [](const Share& other) { return other.effect.has_value(); });
  return all_measured && total > 0 ? std::optional(worth(share) / total) : std::nullopt;
}

}  // namespace arbor
