#include "cli/text_views.h"

#include <fmt/core.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/quantity_text.h"
#include "base/units.h"
#include "profile/profile_text.h"

namespace arbor {
namespace {

std::string metrics_text(const Metrics& before, const Metrics& after, const UnitNames& units) {
  size_t width = 22;
  for (const auto& [name, value] : after) width = std::clamp<size_t>(name.size(), width, 40);
  std::string text;
  for (const auto& [name, value] : after) {
    text += fmt::format("  {:<{}} {}{}\n", name, width,
                        before.contains(name) ? metric_text(name, before.at(name), units) + " -> " : "",
                        metric_text(name, value, units));
  }
  return text;
}

std::string frontier_text(const Frontier& frontier) {
  if (frontier.empty()) return "";
  std::string text = fmt::format("\n  {:>11}  {:>28}  {:>28}\n", "concurrency", "for each GPU", "for each user");
  for (const OperatingPoint& point : frontier) {
    const auto both = [&](const std::string& name) {
      return point.after.contains(name) ? format_quantity(point.before.at(name), "tok/s") + " -> " +
                                              format_quantity(point.after.at(name), "tok/s")
                                        : "";
    };
    text += fmt::format("  {:>11}  {:>28}  {:>28}{}\n", point.concurrency, both("output_throughput_per_gpu"),
                        both("interactivity"), point.loss.empty() ? "" : "  " + excerpt(point.loss));
  }
  return text;
}

std::string state_text(const Summary& summary) {
  if (summary.outlook.is_paused) return "Paused. `arbor resume` goes on.\n";
  if (summary.state == "running")
    return fmt::format("Running{}{}.\n", summary.outlook.activity.empty() ? "" : ": ",
                       excerpt(summary.outlook.activity));
  const std::string& code = summary.header.stop_code;
  const std::string advice = code == "time" ? " To go on, give `arbor run` a longer --time."
                             : is_among(code, {"runs", "candidates", "stall", "cost"})
                                 ? fmt::format(" To go on, raise {} under [budget].", code)
                                 : "";
  if (summary.state == "finished") return fmt::format("Finished: {}.{}\n", summary.header.stop, advice);
  if (summary.header.stop_code == "error") return fmt::format("Stopped by an error: {}\n", summary.header.stop);
  return "Interrupted. `arbor run` goes on from here.\n";
}

std::string headline(const Summary& summary) {
  if (summary.kept.empty()) return "The baseline has not been measured.\n";
  if (summary.keeps.empty()) {
    const Strings& broken = summary.header.baseline.broken_limits;
    return "No change was kept, so the best version is the original.\n" +
           (broken.empty() ? "" : "It still breaks a limit: " + join(broken, "; ") + ".\n");
  }
  if (!summary.proof) return "Not proven yet: keeps are provisional until `arbor run` ends with its closing proof.\n";
  const Proof& proof = *summary.proof;
  if (!proof.effect) return fmt::format("Not proven. {}.\n", proof.note);
  const std::string reservations = reservations_of(summary.claims);
  return fmt::format(
      "{}: {} against the original, on {}{}.{}\n{}", proof.proven ? "Proven" : "Not proven", describe(*proof.effect),
      count_of(proof.effect->pairs, "fresh pair"), reservations.empty() ? "" : " (" + reservations + ")",
      proof.proven ? "" : " " + proof.note + ".",
      metrics_text(proof.before, worth_showing(proof.after, summary.spec), summary.header.baseline.units) +
          frontier_text(proof.frontier));
}

std::string changes_text(const Summary& summary) {
  std::string text = "\nWhat changed:\n";
  for (const Keep& keep : summary.keeps) {
    const Node& node = summary.kept.at(keep.node);
    text += fmt::format("  #{:<4}{}\n", node.id, excerpt(title_of(keep, node), 400));
    std::string worth = node.verdict->effect ? describe(*node.verdict->effect) + " when it was kept" : "";
    if (const Share share = share_for(keep, summary.proof); summary.proof && summary.keeps.size() > 1) {
      if (share.effect) worth = "worth " + describe(*share.effect) + " in the best version";
      if (const auto part = share_of(share, *summary.proof)) worth += fmt::format(", {:.0f}% of the gain", *part * 100);
      if (!share.note.empty()) worth += "; its share: " + share.note;
    }
    text += fmt::format("       {}\n", worth);
  }
  return text;
}

std::string usage_text(const Summary& summary) {
  std::string text = "\nHow to use it:\n";
  for (const std::string& line : usage_lines(summary)) text += "  " + line + "\n";
  return text +
         "  or `arbor apply`, which writes it into your working tree and its build files\n"
         "  or `arbor export DIR`, for sources and scripts that do all of it without Arbor\n";
}

std::string bills_text(const Summary& summary) {
  if (summary.bills.empty()) return "";
  std::string text = summary.header.was_replayed ? "\nThe model's replies were recorded; the measurements were live.\n"
                                                 : "\nModels and agents:\n";
  if (summary.header.was_replayed && summary.bill.usage.prompt() == 0) return text;
  for (const auto& [role, bill] : summary.bills) text += fmt::format("  {:<13} {}\n", role, describe(bill));
  return text;
}

std::string score_text(const Score& score) {
  return fmt::format(
      "\nWhy it was chosen: h = {:.3f}\n"
      "  g {:.4f}, c {} (g/c is {:.2f} of the best on offer), r_acc {:.2f}, r_crash {:.2f}, m_gap {:.2f}, bonus "
      "{:.3f}\n",
      score.total, score.gain, format_duration(score.cost), score.yield, score.accuracy_risk, score.crash_risk,
      score.urgency, score.bonus);
}

std::string lineage_text(const Lineage& lineage) {
  std::vector<NodeId> recalled = lineage.trajectory;
  recalled.insert(recalled.end(), lineage.siblings.begin(), lineage.siblings.end());
  return fmt::format("\nExpansion {}: a {}{}, with the memory mode {}{}.\n{}", lineage.number, name_of(lineage.move),
                     lineage.mate ? fmt::format(" with #{}", *lineage.mate) : "", name_of(lineage.memory),
                     recalled.empty() ? "" : fmt::format(" (#{})", fmt::join(recalled, ", #")),
                     lineage.value > 0 ? fmt::format("Why its parent was chosen: value {:.3f}, bonus {:.3f}\n",
                                                     lineage.value, lineage.bonus)
                                       : "");
}

std::string pairs_text(const NodeDetails& details) {
  if (details.pairs.empty()) return "";
  std::string text =
      fmt::format("\nEvidence, in {}:\n  {:>10}  {:>12}  {:>12}\n", details.metric, "seed", "incumbent", "candidate");
  for (const Pair& pair : details.pairs) {
    text += fmt::format("  {:>10}  {:>12}  {:>12}{}\n", pair.seed,
                        metric_text(details.metric, pair.incumbent.metrics.at(details.metric), details.units),
                        metric_text(details.metric, pair.candidate.metrics.at(details.metric), details.units),
                        pair.lockstep ? "  lockstep" : "");
  }
  return text;
}

}  // namespace

std::string node_line(const Node& node) {
  const std::string title = excerpt(node.action.title, 200);
  if (!node.verdict) return fmt::format("#{:<3} {:<8}  {}", node.id, "open", title);
  const Verdict& verdict = *node.verdict;
  if (!node.parent) return fmt::format("#{:<3} {:<8}  {}", node.id, "baseline", excerpt(verdict.detail, 300));
  // To scripts these are reverted, as they are not kept. To people that would read as "worse".
  if (verdict.reason == Reason::screened)
    return fmt::format("#{:<3} screened  {} ({})", node.id, title, excerpt(verdict.detail));
  const std::string_view outcome = node.was_cut_short()                  ? "cut off"
                                   : verdict.reason == Reason::micro_win ? "leads"
                                                                         : name_of(verdict.outcome());
  return fmt::format("#{:<3} {:<8}  {}{} ({})", node.id, outcome,
                     verdict.effect ? describe(*verdict.effect) + "  " : "", title,
                     excerpt(verdict.explanation(), 300));
}

std::string claims_text(const Claims& claims) {
  std::string text = claims.empty() ? "" : "\nClaims:\n";
  for (const Claim& claim : claims)
    text +=
        fmt::format("  {:<13}  {:<11}  {}\n", name_of(claim.name), standing_of(claim), excerpt(claim.evidence, 600));
  return text;
}

std::string constraint_line(const Constraint& constraint) {
  return fmt::format("{} (from {})", constraint.text(),
                     constraint.is_users ? "you" : fmt::format("#{}", fmt::join(constraint.evidence, ", #")));
}

std::string summary_text(const Summary& summary) {
  const Spent& spent = summary.spent;
  std::string text = state_text(summary) +
                     fmt::format("{}, {}{}, {} of the budget used.\n\n",
                                 count_of(std::max(summary.nodes - 1, 0), "candidate"), count_of(spent.runs, "run"),
                                 spent.tried_runs == 0 ? "" : fmt::format(" ({} outside the budget)", spent.tried_runs),
                                 format_duration(spent.seconds));
  text += headline(summary);
  for (const std::string& notice : summary.drift.notices) text += "\n" + notice + ".\n";
  if (!summary.keeps.empty()) text += changes_text(summary) + usage_text(summary);
  text += bills_text(summary);
  for (const std::string& escalation : summary.escalations)
    text += fmt::format("\nThis needs you: {}{}\n", escalation, escalation.ends_with('.') ? "" : ".");
  if (summary.jobs > 0)
    text += fmt::format(
        "\n{} {}.\n", count_of(static_cast<int64_t>(summary.jobs), "candidate"),
        summary.state == "running" ? "on the cluster" : "not back from the cluster; `arbor run` takes that up");
  if (summary.unfinished) {
    text += fmt::format(
        "\n{}:\n  {}\n",
        summary.state == "running" ? "Under way" : "Not done; `arbor run` takes it up, if need be with a larger budget",
        node_line(*summary.unfinished));
  }
  return printable(summary.keeps.empty() ? text : text + claims_text(summary.claims));
}

std::string verdict_text(const Node& node) {
  Strings lines{node_line(node)};
  if (!node.diagnosis.empty()) lines.push_back(node.diagnosis);
  for (const std::string& note : node.verdict->notes) lines.push_back("Note: " + note + ".");
  if (!node.verdict->log.empty()) lines.push_back("  " + replace_all(node.verdict->log, "\n", "\n  "));
  return printable(join(lines, "\n") + "\n" + claims_text(claims_worth_showing(node)));
}

std::string tree_text(const Tree& tree, bool with_screens) {
  constexpr size_t k_deepest_indent = 12;
  std::vector<std::vector<NodeId>> children(tree.nodes().size());
  for (const Node& node : tree.nodes()) {
    if (node.parent) children[static_cast<size_t>(*node.parent)].push_back(node.id);
  }
  std::string text;
  int screens = 0;
  std::string indent;
  const auto flush_screens = [&] {
    if (screens > 0)
      text += fmt::format("{}... {} screened (--all lists them)\n", indent, count_of(screens, "candidate"));
    screens = 0;
  };
  std::vector<std::pair<NodeId, size_t>> stack(std::min<size_t>(children.size(), 1));  // with their depths
  while (!stack.empty()) {
    const auto [id, depth] = stack.back();
    stack.pop_back();
    const std::vector<NodeId>& own = children[static_cast<size_t>(id)];
    for (auto child = own.rbegin(); child != own.rend(); ++child) stack.emplace_back(*child, depth + 1);
    const bool is_folded = !with_screens && children.size() > 40 && own.empty() && tree.at(id).ended(Reason::screened);
    const std::string its_indent(2 * std::min(depth, k_deepest_indent), ' ');
    if (!is_folded || its_indent != indent) flush_screens();
    indent = its_indent;
    screens += is_folded ? 1 : 0;
    if (!is_folded) text += indent + node_line(tree.at(id)) + "\n";
  }
  flush_screens();
  if (!tree.constraints().empty()) text += "\nConstraints:\n";
  for (const Constraint& constraint : tree.constraints()) text += "  " + constraint_line(constraint) + "\n";
  return text.empty() ? "The baseline has not been measured.\n" : printable(text);
}

std::string node_text(const NodeDetails& details) {
  const Node& node = details.node;
  std::string text = node_line(node) + "\n";
  if (node.parent)
    text += fmt::format("Category {}, on top of #{}; {} in {}.\n", node.action.category, *node.parent,
                        count_of(node.runs, "run"), format_duration(node.seconds));
  if (node.rival) text += fmt::format("It was compared with #{}.\n", *node.rival);
  if (!node.action.kernel.empty()) text += fmt::format("Measured on the micro-benchmark of {}.\n", node.action.kernel);
  if (node.action.task != 0)
    text += fmt::format("Written in task {}, for {}.\n", node.action.task, describe(details.bill));
  if (!node.action.summary.empty()) text += "Its author says: " + node.action.summary + "\n";
  if (!node.diagnosis.empty()) text += node.diagnosis + "\n";
  if (node.verdict) {
    for (const std::string& note : node.verdict->notes) text += "Note: " + note + ".\n";
    text += claims_text(claims_worth_showing(node));
    if (!node.verdict->metrics.empty())
      text += "\n" + metrics_text(node.verdict->incumbent_metrics, node.verdict->metrics, details.units) +
              frontier_text(node.verdict->frontier);
    if (const auto& roofline = node.verdict->roofline)
      text += fmt::format("\nIt is {}:\n  {}\n", describe(*roofline), join(roofline->details, "\n  "));
    if (!node.verdict->log.empty())
      text += "\nThe end of its output:\n  " + replace_all(node.verdict->log, "\n", "\n  ") + "\n";
  }
  if (!node.action.change.knobs.empty()) text += "\nKnobs: " + describe(node.action.change.knobs) + "\n";
  for (const auto& [group, setting] : node.action.change.settings)
    text += "\nSetting: " + join(usage_of(setting), "; ") + "\n";
  if (node.action.lineage) text += lineage_text(*node.action.lineage);
  if (node.score && node.score->total > 0) text += score_text(*node.score);
  return printable(text + pairs_text(details) + (details.diff.empty() ? "" : "\n" + details.diff));
}

std::string profile_text(const Profile& profile) {
  const std::string source = profile.bottlenecks.empty() ? "" : fmt::format("From {}.\n\n", profile.source);
  return printable(source + describe(profile, 20) + "\n");
}

std::string export_text(const Exported& exported) {
  std::string text = fmt::format("Exported the best version{}. To reproduce it:\n  cd {} && ./build.sh && ./bench.sh\n",
                                 exported.sources == exported.folder ? "" : ", with its sources under source/",
                                 shell_quote(exported.folder.string()));
  for (const std::string& note : exported.notes) text += "Note: " + note + ".\n";
  return printable(text);
}

}  // namespace arbor
