#include "agents/root_cause.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "tree/traits.h"

namespace arbor {
namespace {

constexpr size_t k_most_records = 400;
constexpr size_t k_open_cases = 12;  // a failure is worked on while it is among so many latest records
constexpr int k_most_probes = 5;     // for one failure

bool all_hold(const std::vector<Condition>& conditions, const Traits& traits) {
  return std::ranges::all_of(conditions, [&](const Condition& condition) { return condition.holds(traits); });
}

// The traits of `a` that `b` does not share, up to one more than `most`.
Strings differences(const Traits& a, const Traits& b, size_t most = SIZE_MAX) {
  Strings names;
  for (const auto& [name, value] : a) {
    if (const auto other = b.find(name); other == b.end() || other->second != value) names.push_back(name);
    if (names.size() > most) break;
  }
  return names;
}

}  // namespace

RootCauses::RootCauses(const Spec& spec, std::vector<Constraint> constraints)
    : m_spec(spec), m_constraints(std::move(constraints)) {
  std::erase_if(m_constraints, std::mem_fn(&Constraint::is_users));
}

const RootCauses::Record& RootCauses::record_of(NodeId node) const {
  return *std::ranges::find(m_records, node, &Record::node);
}

RootCauses::Record RootCauses::record_for(const Node& node) const {
  const Verdict& verdict = *node.verdict;
  Record record{node.id, traits_of(node.candidate, m_spec)};
  if (node.failed()) record.failure = is_incorrect(verdict.reason) ? Kind::incorrect : Kind::crash;
  record.verified = verdict.verified;
  record.lacked_room = node.ended(Reason::out_of_memory);
  record.cause = record.failure ? verdict.explanation() : "";
  return record;
}

bool RootCauses::is_cited(NodeId node) const {
  return std::ranges::any_of(m_constraints, [&](const Constraint& constraint) {
    return std::ranges::find(constraint.evidence, node) != constraint.evidence.end();
  });
}

void RootCauses::adopt(const Constraint& constraint, const Tree& tree) {
  if (std::ranges::find(m_constraints, constraint.conditions, &Constraint::conditions) != m_constraints.end()) return;
  for (const NodeId node : constraint.evidence) {
    const auto place = std::ranges::lower_bound(m_records, node, {}, &Record::node);
    if (place == m_records.end() || place->node != node) m_records.insert(place, record_for(tree.at(node)));
  }
  m_constraints.push_back(constraint);
}

std::set<NodeId> RootCauses::lift(const Constraint& constraint) {
  std::erase(m_constraints, constraint);
  std::set<NodeId> dropped;
  for (const Record& record : m_records) {
    if (record.failure && constraint.forbids(record.traits) && !is_cited(record.node)) dropped.insert(record.node);
  }
  std::erase_if(m_records, [&](const Record& record) { return dropped.contains(record.node); });
  return dropped;
}

bool RootCauses::explains(const Node& node) const {
  return is_explained(record_for(node));
}

void RootCauses::recall(const Tree& tree, const std::set<NodeId>& pardoned) {
  for (const Node& node : tree.nodes()) {
    // An adopted constraint may cite any failure.
    if (node.verdict && (is_cited(node.id) || (!node.is_side_branch() && !pardoned.contains(node.id))))
      tell(node, false);
  }
}

// The oldest that is no evidence and no open case. A verified run says more than a screen, and the original's most.
void RootCauses::forget_one() {
  const auto open_cases = m_records.end() - k_open_cases;
  const auto is_spare = [&](const Record& old) { return old.node != k_root && !is_cited(old.node); };
  auto spare =
      std::find_if(m_records.begin(), open_cases, [&](const Record& old) { return !old.verified && is_spare(old); });
  if (spare == open_cases) spare = std::find_if(m_records.begin(), open_cases, is_spare);
  if (spare != open_cases) m_records.erase(spare);
}

void RootCauses::tell(const Node& node, bool should_learn) {
  Record record = record_for(node);
  for (Record& source : m_records) {
    if (node.action.origin != Origin::critic || node.action.sources != std::vector{source.node}) continue;
    record.probes = ++source.probes;
  }
  // A patch that fails says nothing about the knobs and settings under it.
  if (record.failure ? !node.action.change.patches.empty() && !is_cited(node.id) : node.verdict->metrics.empty())
    return;
  m_records.push_back(record);
  if (m_records.size() > k_most_records) forget_one();
  if (!should_learn) return;
  std::erase_if(m_constraints, [&](const Constraint& constraint) {
    return constraint.forbids(record.traits) && record.clears(*record_of(constraint.evidence[0]).failure);
  });
  for (Constraint& constraint : m_constraints) {
    if (record.failure && constraint.forbids(record.traits)) constraint.evidence.push_back(node.id);
  }
  learn();
}

bool RootCauses::is_explained(const Record& failure) const {
  return is_forbidden(failure.traits, m_constraints);
}

bool RootCauses::is_cleared(const std::vector<Condition>& conditions, Kind kind) const {
  return std::ranges::any_of(
      m_records, [&](const Record& record) { return record.clears(kind) && all_hold(conditions, record.traits); });
}

// "BATCH = 64" becomes "BATCH >= 64" where nothing that large has run, and there is reason to expect a threshold.
Condition RootCauses::widened(const Record& failure, const std::string& name,
                              const std::vector<Condition>& others) const {
  Condition exact{name, "=", failure.traits.at(name)};
  const Knob* knob = m_spec.find_knob(name);
  if (knob == nullptr || !knob->is_ordered()) return exact;
  for (const char* relation : {">=", "<="}) {
    std::vector<Condition> wider = others;
    wider.push_back({name, relation, exact.value});
    const bool fails_further_out = std::ranges::any_of(m_records, [&](const Record& record) {
      return record.failure == failure.failure && all_hold(wider, record.traits) && !exact.holds(record.traits);
    });
    if ((knob->range || failure.lacked_room || fails_further_out) && !is_cleared(wider, *failure.failure))
      return wider.back();
  }
  return exact;
}

std::optional<Constraint> RootCauses::constraint_from(const Record& failure, const Strings& names) const {
  Constraint constraint{.cause = failure.cause};
  for (const std::string& name : names) constraint.conditions.push_back({name, "=", failure.traits.at(name)});
  if (names.empty() || is_cleared(constraint.conditions, *failure.failure)) return std::nullopt;
  for (size_t i = 0; i < names.size(); ++i) {
    std::vector<Condition> others = constraint.conditions;
    others.erase(others.begin() + static_cast<std::ptrdiff_t>(i));
    constraint.conditions[i] = widened(failure, names[i], others);
  }
  for (const Record& record : m_records) {
    if (record.failure == failure.failure && all_hold(constraint.conditions, record.traits))
      constraint.evidence.push_back(record.node);
  }
  return constraint;
}

// The traits in which alone some clean run differs from the failure.
std::set<std::string> RootCauses::needed_for(const Record& failure) const {
  std::set<std::string> needed;
  for (const Record& record : m_records) {
    const Strings names = record.clears(*failure.failure) ? differences(failure.traits, record.traits, 1) : Strings();
    if (names.size() == 1) needed.insert(names[0]);
  }
  return needed;
}

// What a failure needs is to blame. Where that has also run cleanly, it has a partner: one that a like failure needs.
std::optional<Constraint> RootCauses::by_difference(const Record& failure) const {
  const std::set<std::string> needed = needed_for(failure);
  auto constraint = constraint_from(failure, {needed.begin(), needed.end()});
  for (const auto& [partner, value] : failure.traits) {
    if (constraint || needed.empty()) break;
    std::set<std::string> names = needed;
    names.insert(partner);
    constraint = constraint_from(failure, {names.begin(), names.end()});
    const auto needs_partner = [&, &name = partner](NodeId node) { return needed_for(record_of(node)).contains(name); };
    if (constraint && constraint->evidence.size() < 4 && std::ranges::none_of(constraint->evidence, needs_partner))
      constraint.reset();
  }
  return constraint;
}

// A trait is to blame if more failures share it than chance explains, and no clean run does.
std::optional<Constraint> RootCauses::by_correlation(const Record& failure) const {
  const auto failures = static_cast<double>(std::ranges::count(m_records, failure.failure, &Record::failure));
  const auto clean = static_cast<double>(
      std::ranges::count_if(m_records, [&](const Record& record) { return record.clears(*failure.failure); }));
  if (failures < 2) return std::nullopt;
  std::optional<Constraint> best;
  double least_chance = 0.02;
  const auto consider = [&](const Strings& names) {
    const auto constraint = constraint_from(failure, names);
    if (!constraint) return;
    // That so many runs picked blindly would all be failures, times the number of explanations that were tried.
    double chance = std::pow(static_cast<double>(failure.traits.size()), static_cast<double>(names.size()));
    for (size_t i = 1; i < constraint->evidence.size(); ++i)
      chance *= (failures - static_cast<double>(i)) / (failures + clean - static_cast<double>(i));
    if (chance >= least_chance) return;
    least_chance = chance;
    best = constraint;
  };
  for (const auto& [name, value] : failure.traits) consider({name});
  for (const Constraint& known : m_constraints) {  // a threshold that has moved
    Strings names;
    for (const Condition& condition : known.conditions) names.push_back(condition.name);
    if (names.size() > 1 &&
        std::ranges::all_of(names, [&](const std::string& name) { return failure.traits.contains(name); }))
      consider(names);
  }
  return best;
}

void RootCauses::learn() {
  for (size_t i = m_records.size() - std::min(m_records.size(), k_open_cases); i < m_records.size(); ++i) {
    const Record& failure = m_records[i];
    if (!failure.failure || is_explained(failure)) continue;
    auto constraint = by_difference(failure);
    if (!constraint && i + 1 == m_records.size()) constraint = by_correlation(failure);
    if (!constraint) continue;
    std::erase_if(m_constraints,
                  [&](const Constraint& old) { return std::ranges::includes(constraint->evidence, old.evidence); });
    m_constraints.push_back(*constraint);
  }
}

// A version between the failure and the nearest clean run. It takes the least suspect differences, so it should pass.
std::optional<Traits> RootCauses::narrowing(const Record& failure) const {
  const Record* nearest = nullptr;
  Strings apart;
  for (const Record& record : m_records) {
    if (!record.clears(*failure.failure)) continue;
    const Strings names = differences(failure.traits, record.traits, nearest == nullptr ? SIZE_MAX : apart.size());
    if (nearest != nullptr && names.size() > apart.size()) continue;
    nearest = &record;
    apart = names;
  }
  if (apart.size() < 2) {
    // One trait is needed, but has also run cleanly elsewhere. Its partner is among what differs from that run.
    if (apart.empty()) return std::nullopt;
    const std::string needed = apart[0];
    apart.clear();
    for (const Record& record : m_records) {
      if (!record.clears(*failure.failure) || !Condition{needed, "=", failure.traits.at(needed)}.holds(record.traits))
        continue;
      const Strings names = differences(failure.traits, record.traits);
      if (!apart.empty() && names.size() > apart.size()) continue;
      nearest = &record;
      apart = names;
    }
    if (apart.size() < 2) return std::nullopt;
  }
  const auto suspects = apart.end() - std::stable_partition(apart.begin(), apart.end(), [&](const std::string& name) {
                          return is_cleared({widened(failure, name, {})}, *failure.failure);
                        });
  const size_t put_back = ((suspects == 0 ? apart.size() : static_cast<size_t>(suspects)) + 1) / 2;
  Traits traits = failure.traits;
  for (size_t i = apart.size() - put_back; i < apart.size(); ++i) {
    if (!nearest->traits.contains(apart[i])) return std::nullopt;
    traits[apart[i]] = nearest->traits.at(apart[i]);
  }
  return traits;
}

// Whether all of its failures have one value of a knob that it does not name.
bool RootCauses::is_shared_by_evidence(const Knob& knob, const Constraint& constraint) const {
  const Condition same{knob.name, "=", record_of(constraint.evidence[0]).traits.at(knob.name)};
  return std::ranges::count(constraint.conditions, knob.name, &Condition::name) == 0 &&
         std::ranges::all_of(constraint.evidence, [&](NodeId node) { return same.holds(record_of(node).traits); });
}

// The forbidden values among other neighbours than they have failed with. If that runs, the constraint was too wide.
std::optional<Traits> RootCauses::elsewhere(const Constraint& constraint) const {
  const Record& failure = record_of(constraint.evidence[0]);
  Traits traits = failure.traits;
  for (const Knob& knob : m_spec.knobs) {
    const Condition same{knob.name, "=", failure.traits.at(knob.name)};
    const auto other = std::find_if(m_records.rbegin(), m_records.rend(), [&](const Record& record) {
      return record.clears(Kind::crash) && !same.holds(record.traits);
    });
    if (is_shared_by_evidence(knob, constraint) && other != m_records.rend())
      traits[knob.name] = other->traits.at(knob.name);
  }
  // A threshold on a range that rests on one value is tried at the far end.
  const Condition& condition = constraint.conditions[0];
  if (const Knob* knob = m_spec.find_knob(condition.name); knob->range && condition.relation != "=") {
    traits[knob->name] = *knob->accept(real_text(condition.relation == ">=" ? knob->range->high : knob->range->low));
  }
  return traits == failure.traits ? std::nullopt : std::optional(traits);
}

std::optional<Offer> RootCauses::probe(const Tree& tree) const {
  const KnobValues present = m_spec.all_knobs(tree.best().candidate.knobs);
  const auto offer_for = [&](const Record& failure, const std::optional<Traits>& traits) -> std::optional<Offer> {
    if (!traits) return std::nullopt;
    Action action{.category = "diagnosis", .origin = Origin::critic, .sources = {failure.node}};
    action.depth = failure.failure == Kind::incorrect ? Depth::verified_screen : Depth::screen;
    for (const auto& [name, value] : present) {
      if (!m_spec.accepts(name, traits->at(name))) return std::nullopt;
      if (traits->at(name) != value) action.change.knobs[name] = traits->at(name);
    }
    action.title = fmt::format("Diagnose #{} with {}", failure.node, describe(action.change.knobs));
    if (action.change.empty()) return std::nullopt;
    return Offer{action, 0, 0, true};
  };
  for (size_t age = 1; age <= std::min(m_records.size(), k_open_cases); ++age) {
    const Record& failure = m_records[m_records.size() - age];
    if (!failure.failure || failure.probes >= k_most_probes || is_explained(failure)) continue;
    if (auto offer = offer_for(failure, narrowing(failure))) return offer;
  }
  for (const Constraint& constraint : m_constraints) {
    const bool of_knobs =
        m_spec.find_knob(constraint.conditions[0].name) != nullptr && constraint.conditions.size() == 1;
    const Record& failure = record_of(constraint.evidence[0]);
    // Diagnostic runs are near copies of the failure, so many of them may still hide a partner.
    const auto may_be_partner = [&](const Knob& knob) {
      return failure.traits.at(knob.name) != knob.initial && is_shared_by_evidence(knob, constraint);
    };
    // What several patches have in common is for SharedCauses to test.
    const bool is_doubtful = constraint.evidence.size() == 1 || (tree.at(failure.node).action.change.patches.empty() &&
                                                                 std::ranges::any_of(m_spec.knobs, may_be_partner));
    if (!of_knobs || !is_doubtful || failure.lacked_room || failure.probes > k_most_probes) continue;
    if (auto offer = offer_for(failure, elsewhere(constraint))) return offer;
  }
  return std::nullopt;
}

}  // namespace arbor
