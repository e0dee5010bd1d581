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

Traits SharedCauses::traits_at(NodeId node) const {
  return traits_of(m_tree.at(node).candidate, m_spec);
}

// What all of the crashes have and the original has not. Those that have never run cleanly come first.
Strings SharedCauses::suspects(const Case& found) const {
  const Traits original = traits_at(k_root);
  const Traits first = traits_at(found.crashes[0]);
  Strings names;
  for (const auto& [name, value] : first) {
    const Condition has_it{name, "=", value};
    if (!has_it.holds(original) && std::all_of(found.crashes.begin(), found.crashes.begin() + k_alike,
                                               [&](NodeId node) { return has_it.holds(traits_at(node)); }))
      names.push_back(name);
  }
  std::stable_partition(names.begin(), names.end(), [&](const std::string& name) {
    return !m_clean.contains({name, first.at(name)});
  });
  names.resize(std::min(names.size(), k_most_suspects));
  return names;
}

Action SharedCauses::without(NodeId crash, const std::string& trait) const {
  Action action = m_tree.at(crash).action;
  action.origin = Origin::retry;
  action.sources = {crash};
  const std::string value = traits_at(crash).at(trait);
  if (const Knob* knob = m_spec.find_knob(trait)) {
    action.change.knobs[trait] = knob->initial;
    action.title += fmt::format(", again without {}={}", trait, value);
  } else {
    Setting& setting = action.change.settings[trait.substr(1, trait.size() - 2)];
    setting = {.id = "no " + value, .title = "Without " + value, .rebuild = true};
    action.title += ", again without " + value;
  }
  return action;
}

bool SharedCauses::retries_without(const Node& retry, NodeId crash, const std::string& trait) const {
  const Change& change = retry.action.change;
  return change != m_tree.at(crash).action.change && change == without(crash, trait).change;
}

std::optional<SharedCauses::Cause> SharedCauses::tell(const Node& node) {
  if (node.action.depth != Depth::gate) return std::nullopt;
  const std::string look = look_of(node);
  const bool ran = look.empty() && !node.verdict->metrics.empty();
  for (const auto& trait : ran ? traits_at(node.id) : Traits()) m_clean.insert(trait);
  if (node.action.change.patches.empty() || node.ended(Reason::out_of_budget) || node.ended(Reason::withdrawn))
    return std::nullopt;
  const bool is_retry = node.action.origin == Origin::retry && node.action.sources.size() == 1;
  if (!is_retry && !look.empty()) {
    std::vector<NodeId>& crashes = m_cases[look].crashes;
    const auto is_same = [&](NodeId other) {
      return m_tree.at(other).action.change.patches == node.action.change.patches;
    };
    if (crashes.size() < k_most_retried && std::ranges::none_of(crashes, is_same)) crashes.push_back(node.id);
  }
  const auto found = is_retry ? m_cases.find(look_of(m_tree.at(node.action.sources[0]))) : m_cases.end();
  if (found == m_cases.end()) return std::nullopt;
  const NodeId source = node.action.sources[0];
  Case& known = found->second;
  for (const auto& [name, value] : traits_at(source)) {
    if (!retries_without(node, source, name)) continue;
    known.retried[source].insert(name);
    if (!ran || !known.culprit.empty()) continue;
    known.culprit = name;
    const Condition condition{name, "=", value};
    Cause cause{{{condition}, m_tree.at(source).verdict->explanation()}};
    std::ranges::copy_if(known.crashes, std::back_inserter(cause.constraint.evidence),
                         [&](NodeId crash) { return condition.holds(traits_at(crash)); });
    cause.finding = {
        "critic",
        fmt::format("{} different patches failed alike ({}) because of {}={}: without it, one of them ran cleanly.",
                    cause.constraint.evidence.size(), excerpt(cause.constraint.cause), name, value),
        cause.constraint.evidence};
    cause.finding.evidence.push_back(node.id);
    return cause;
  }
  return std::nullopt;
}

std::optional<Proposal> SharedCauses::retry() const {
  for (const auto& [look, found] : m_cases) {
    if (found.crashes.size() < k_alike) continue;
    const bool is_solved = !found.culprit.empty();
    for (const NodeId crash : is_solved ? found.crashes : std::vector{found.crashes[0]}) {
      for (const std::string& trait : is_solved ? Strings{found.culprit} : suspects(found)) {
        const bool was_retried = found.retried.contains(crash) && found.retried.at(crash).contains(trait);
        if (!was_retried && Condition{trait, "=", traits_at(found.crashes[0]).at(trait)}.holds(traits_at(crash)))
          return Proposal{without(crash, trait), 0.05, 1, true};
      }
    }
  }
  return std::nullopt;
}

}  // namespace arbor
