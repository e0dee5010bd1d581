#include "propose/agent/history.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace arbor {
namespace {

std::string entry_for(const Node& node, bool with_summary) {
  const std::string& summary = node.action.summary;
  return "- " + outcome_line(node) +
         (with_summary && !summary.empty() ? "\n  Its author said: " + excerpt(summary, 500) : "") + "\n";
}

template <typename Wanted>
std::string latest_lines(const Tree& tree, size_t most, bool with_summaries, const Wanted& is_wanted) {
  Strings lines;
  for (auto node = tree.nodes().rbegin(); node != tree.nodes().rend() && lines.size() < most; ++node) {
    if (node->verdict && node->parent && is_wanted(*node)) lines.push_back(entry_for(*node, with_summaries));
  }
  std::ranges::reverse(lines);
  return join(lines, "");
}

std::string cited(std::vector<NodeId> evidence) {
  evidence.resize(std::min<size_t>(evidence.size(), 6));
  return fmt::format("#{}", fmt::join(evidence, ", #"));
}

}  // namespace

std::string outcome_line(const Node& node) {
  const Verdict& verdict = *node.verdict;
  return fmt::format("#{} {}{}: {}{} ({})", node.id, name_of(verdict.outcome()),
                     verdict.effect ? " " + describe(*verdict.effect) : "", excerpt(node.action.title, 140),
                     node.action.target.empty() ? "" : ", in " + excerpt(node.action.target, 60),
                     excerpt(verdict.explanation(), 200));
}

std::string history_text(const Tree& tree) {
  const auto& counts = tree.counts().outcomes_by_category;
  if (counts.empty()) return "Nothing has been tried yet.\n";
  Strings records;
  for (const auto& [category, count] : counts) {
    if (records.size() < 16) records.push_back(fmt::format("{} {}/{}/{}", category, count[0], count[1], count[2]));
  }
  const auto stands = [&](const Node& node) {
    return node.ended(Outcome::kept) && std::ranges::binary_search(tree.keeps(), node.id, {}, &Keep::node);
  };
  return fmt::format(
      "Kept/reverted/crashed, by category: {}.\n\nIn the best version ({}):\n{}\nThe latest that are not:\n{}",
      join(records, ", "), count_of(static_cast<int64_t>(tree.keeps().size()), "change"),
      latest_lines(tree, 15, true, stands), latest_lines(tree, 20, false, [&](const Node& node) {
        return node.action.depth == Depth::gate && !stands(node);
      }));
}

std::string attempts_text(const Tree& tree, const std::string& target) {
  if (target.empty())
    return latest_lines(tree, 8, true, [](const Node& node) { return !node.action.change.patches.empty(); });
  std::string text;
  const auto& by_target = tree.counts().patches_by_target;
  if (!by_target.contains(target)) return text;
  for (const NodeId id : by_target.at(target).latest) text += entry_for(tree.at(id), true);
  return text;
}

std::string constraints_text(const Tree& tree, const std::vector<Finding>& findings) {
  std::string text;
  const auto& constraints = tree.constraints();
  for (size_t i = constraints.size() - std::min<size_t>(constraints.size(), 12); i < constraints.size(); ++i)
    text += fmt::format("- {} ({})\n", excerpt(constraints[i].text(), 300),
                        constraints[i].is_users ? "the user's" : "evidence: " + cited(constraints[i].evidence));
  for (const Finding& finding : findings) {
    text += fmt::format("- {} ({})\n", excerpt(finding.text, 500),
                        finding.evidence.empty() ? fmt::format("a note by the {}, which binds nobody", finding.author)
                                                 : "evidence: " + cited(finding.evidence));
  }
  return text;
}

}  // namespace arbor
