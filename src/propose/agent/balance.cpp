#include "propose/agent/balance.h"

#include <algorithm>

#include "base/error.h"
#include "llm/json.h"
#include "propose/agent/patches.h"
#include "propose/agent/prompts.h"
#include "store/traits.h"

namespace arbor {
namespace {

bool is_recorded(NodeId id, const Tree& tree) {
  return id >= k_root && id < tree.next_id() && tree.at(id).verdict;
}

bool is_known_cheat(const std::string& name) {
  static const Json kinds = parse_json(tools_named({"review"})[0].parameters).at("properties").at("cheat").at("enum");
  return std::find(kinds.begin(), kinds.end(), name) != kinds.end();
}

}  // namespace

tl::expected<std::string, std::string> veto_from(const Objection& objection, const Change& change) {
  if (!is_known_cheat(objection.cheat)) return tl::unexpected<std::string>("it names no known kind of cheat");
  const auto bare = [](std::string_view line) {
    return trim(trim(line).substr(trim(line).starts_with('+') || trim(line).starts_with('-') ? 1 : 0));
  };
  std::string_view cited = trim(objection.line);
  cited = bare(take_line(cited));
  const std::string code = changed_code(change);
  const auto is_cited = [&](std::string_view line) {
    return !line.starts_with("In ") && cited.size() >= 6 && contains(bare(line), cited);
  };
  if (std::ranges::none_of(lines_of(code), is_cited))
    return tl::unexpected<std::string>("it cites no line of code that the patch changes");
  return fmt::format("{} in `{}`: {}", replace_all(objection.cheat, "_", " "), excerpt(cited, 120),
                     excerpt(objection.why, 300));
}

tl::expected<Constraint, std::string> founded(Constraint constraint, const Tree& tree, const Spec& spec) {
  if (constraint.evidence.empty() || constraint.conditions.empty())
    return tl::unexpected<std::string>("it cites no evidence");
  for (Condition& condition : constraint.conditions) {
    const Knob* knob = spec.find_knob(condition.name);
    const auto value = knob == nullptr ? std::nullopt : knob->accept(condition.value);
    if (!value || !(condition.relation == "=" || (knob->is_ordered() && is_among(condition.relation, {">=", "<="}))))
      return tl::unexpected<std::string>("it is not about a knob's values");
    condition.value = *value;
  }
  const auto covers = [&](const Node& node) { return constraint.forbids(traits_of(node.candidate, spec)); };

  std::ranges::sort(constraint.evidence);
  constraint.evidence.erase(std::unique(constraint.evidence.begin(), constraint.evidence.end()),
                            constraint.evidence.end());
  for (const NodeId id : constraint.evidence) {
    if (!is_recorded(id, tree) || !tree.at(id).failed() || !covers(tree.at(id)))
      return tl::unexpected(fmt::format("#{} did not fail that way", id));
  }
  for (const Node& node : tree.nodes()) {
    if (node.verdict && !node.failed() && !node.verdict->metrics.empty() && covers(node))
      return tl::unexpected(fmt::format("#{} ran cleanly that way", node.id));
  }
  return constraint;
}

Finding with_recorded_evidence(Finding finding, const Tree& tree) {
  std::erase_if(finding.evidence, [&](NodeId id) { return !is_recorded(id, tree); });
  return finding;
}

}  // namespace arbor
