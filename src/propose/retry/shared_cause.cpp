#include "propose/retry/shared_cause.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"
#include "store/traits.h"

namespace arbor {
namespace {

constexpr size_t k_alike = 3;
constexpr size_t k_most_suspects = 3;
constexpr size_t k_most_retried = 6;

// How a crash looks, without the numbers and addresses that vary; empty for a node that did not crash.
std::string look_of(const Node& node) {
  if (!node.ended(Outcome::crashed) && !node.ended(Reason::check_failed)) return "";
  std::string look = node.verdict->explanation() + last_lines(node.verdict->log, 1);
  RE2::GlobalReplace(&look, R"(0x[[:xdigit:]]+|\d+)", "0");
  return look;
}

}  // namespace

std::optional<SharedCauses::Cause> SharedCauses::tell(const Node& node) {
  if (node.action.depth != Depth::gate || node.ended(Reason::out_of_budget) || node.ended(Reason::withdrawn))
    return std::nullopt;
  const std::string look = look_of(node);
  const bool ran = look.empty() && !node.verdict->metrics.empty();
  for (const auto& trait : ran ? traits_of(node.candidate, m_spec) : Traits()) m_clean.insert(trait);
  if (node.action.origin != Origin::retry && !look.empty() && !node.action.change.patches.empty())
    add_crash(m_cases[look], node);

  const auto planned = std::ranges::find_if(m_retries, [&](const Retry& retry) {
    return retry.action.sources == node.action.sources && retry.action.change == node.action.change;
  });
  if (planned == m_retries.end()) return std::nullopt;
  const std::string alike = planned->look;
  Case& found = m_cases.at(alike);
  const Condition culprit = planned->without;
  m_retries.erase(planned);
  if (!ran || found.culprit) return std::nullopt;

  found.culprit = culprit;
  std::erase_if(m_retries, [&](const Retry& retry) { return retry.look == alike; });
  Constraint constraint{{culprit}, m_tree.at(found.crashes[0]).verdict->explanation()};
  for (const NodeId crash : found.crashes) {
    if (!has(crash, culprit)) continue;
    constraint.evidence.push_back(crash);
    if (crash != found.crashes[0]) plan_retry(crash, culprit);
  }
  Finding finding{
      "critic",
      fmt::format("{} different patches failed alike ({}) because of {}={}: without it, one of them ran cleanly.",
                  constraint.evidence.size(), excerpt(constraint.cause), culprit.name, culprit.value),
      constraint.evidence};
  finding.evidence.push_back(node.id);
  return Cause{constraint, finding};
}

std::optional<Proposal> SharedCauses::retry() const {
  return m_retries.empty() ? std::nullopt : std::optional(Proposal{m_retries.front().action, 0.05, 1, true});
}

bool SharedCauses::has(NodeId node, const Condition& trait) const {
  return trait.holds(traits_of(m_tree.at(node).candidate, m_spec));
}

void SharedCauses::add_crash(Case& found, const Node& node) {
  const auto is_same = [&](NodeId other) {
    return m_tree.at(other).action.change.patches == node.action.change.patches;
  };
  if (found.crashes.size() == k_most_retried || std::ranges::any_of(found.crashes, is_same)) return;
  found.crashes.push_back(node.id);
  if (found.culprit && has(node.id, *found.culprit)) plan_retry(node.id, *found.culprit);
  if (found.crashes.size() != k_alike) return;
  // What all of them have and the original has not. Those that have never run cleanly come first.
  std::vector<Condition> suspects;
  for (const auto& [name, value] : traits_of(node.candidate, m_spec)) {
    const Condition trait{name, "=", value};
    if (!has(k_root, trait) && std::ranges::all_of(found.crashes, [&](NodeId crash) { return has(crash, trait); }))
      suspects.push_back(trait);
  }
  std::stable_partition(suspects.begin(), suspects.end(), [&](const Condition& one) {
    return !m_clean.contains({one.name, one.value});
  });
  suspects.resize(std::min(suspects.size(), k_most_suspects));
  for (const Condition& suspect : suspects) plan_retry(found.crashes[0], suspect);
}

void SharedCauses::plan_retry(NodeId crash, const Condition& without) {
  const auto& [name, relation, value] = without;
  Action action = m_tree.at(crash).action;
  action.origin = Origin::retry;
  action.sources = {crash};
  if (const Knob* knob = m_spec.find_knob(name)) {
    action.change.knobs[name] = knob->initial;
    action.title += fmt::format(", again without {}={}", name, value);
  } else {
    Setting& setting = action.change.settings[name.substr(1, name.size() - 2)];
    setting = {.id = "no " + value, .title = "Without " + value, .rebuild = true};
    action.title += ", again without " + value;
  }
  m_retries.push_back({look_of(m_tree.at(crash)), without, action});
}

}  // namespace arbor
