#include "propose/retry/root_cause.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "propose/retry/flakiness.h"
#include "store/traits.h"

namespace arbor {
namespace {

constexpr size_t k_most_records = 400;
constexpr size_t k_firm_evidence = 6;  // of a constraint on several values, which a few failures by chance can suggest
constexpr int k_runs_to_a_second_pair = 4;

bool all_hold(const std::vector<Condition>& conditions, const Traits& traits) {
  return std::ranges::all_of(conditions, [&](const Condition& condition) { return condition.holds(traits); });
}

// "bench failed: bench exited with status 1", without what the program had to say, or how far it had come.
std::string symptom_in(const std::string& cause) {
  static const RE2 amount(R"((status \d+)|\d[\d.]* ?\w*)");
  std::string symptom = cause.substr(0, cause.find(':', cause.find(':') + 1));
  RE2::GlobalReplace(&symptom, amount, R"(\1)");
  return symptom;
}

}  // namespace

bool RootCauses::Record::fails_like(const Record& other) const {
  return failure && failure == other.failure && symptom == other.symptom;
}

Strings RootCauses::differences(const Traits& a, const Traits& b, size_t most) {
  Strings names;
  for (const auto& [name, value] : a) {
    if (const auto other = b.find(name); other == b.end() || other->second != value) names.push_back(name);
    if (names.size() > most) break;
  }
  return names;
}

RootCauses::RootCauses(const Spec& spec, std::vector<Constraint> constraints)
    : m_spec(spec), m_constraints(std::move(constraints)) {
  std::erase_if(m_constraints, std::mem_fn(&Constraint::is_users));
}

const RootCauses::Record& RootCauses::record_of(NodeId node) const {
  return *std::ranges::find(m_records, node, &Record::node);
}

RootCauses::Record RootCauses::record_for(const Node& node) const {
  const Verdict& verdict = *node.verdict;
  Record record{node.id, traits_of(node.candidate, m_spec), node.candidate.tree};
  if (node.failed()) record.failure = is_incorrect(verdict.reason) ? Kind::incorrect : Kind::crash;
  record.verified = verdict.verified;
  // A server's later runs may be at another concurrency.
  record.is_flaky = record.failure == Kind::crash && node.runs >= k_runs_to_a_second_pair && !m_spec.serve;
  record.clean_runs =
      record.failure ? 0
                     : std::max({1, verdict.plain_runs, verdict.effect ? static_cast<int>(verdict.effect->pairs) : 0});
  record.lacked_room = node.ended(Reason::out_of_memory);
  record.cause = record.failure ? verdict.explanation() : "";
  if (record.failure == Kind::crash) record.symptom = symptom_in(record.cause);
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

void RootCauses::compare_with_twins(Record& record) {
  for (Record& twin : m_records) {
    if ((!twin.failure && !record.failure) || twin.traits != record.traits || twin.sources != record.sources) continue;
    if (twin.failure && record.clears(*twin.failure)) twin.is_flaky = true;
    if (record.failure && twin.clears(*record.failure)) record.is_flaky = true;
    if (twin.failure == record.failure) twin.has_recurred = record.has_recurred = true;
  }
  m_recurrences += record.has_recurred ? 1 : 0;
}

void RootCauses::tell(const Node& node, bool should_learn) {
  Record record = record_for(node);
  if (node.ended(Outcome::kept)) m_best = record;
  for (Record& source : m_records) {
    if (node.action.origin != Origin::critic || node.action.sources != std::vector{source.node}) continue;
    record.probes = ++source.probes;
  }
  // A patch that fails says nothing about the knobs and settings under it.
  if (record.failure ? !node.action.change.patches.empty() && !is_cited(node.id) : node.verdict->metrics.empty())
    return;
  std::erase_if(m_constraints, [&](const Constraint& constraint) {
    return should_learn && constraint.forbids(record.traits) &&
           record.clears(*record_of(constraint.evidence[0]).failure) &&
           (node.ended(Outcome::kept) || !is_of_flakiness(constraint));
  });
  compare_with_twins(record);
  m_records.push_back(record);
  if (m_records.size() > k_most_records) forget_one();
  if (!should_learn) return;
  for (Constraint& constraint : m_constraints) {
    if (record.failure && constraint.forbids(record.traits)) constraint.evidence.push_back(node.id);
  }
  // The news is this failure, or that the one which it repeats is flaky.
  const auto news = std::find_if(m_records.rbegin(), m_records.rend(), [&](const Record& failure) {
    return failure.failure && failure.traits == record.traits;
  });
  if (news != m_records.rend() && may_be_flaky(*news)) learn_flakiness(*news);
  learn();
}

// No other kind of constraint outlives a clean run.
bool RootCauses::is_of_flakiness(const Constraint& constraint) const {
  return constraint.conditions.size() == 1 &&
         is_cleared(constraint.conditions, *record_of(constraint.evidence[0]).failure);
}

std::vector<Constraint> RootCauses::firm_constraints() const {
  std::vector<Constraint> firm;
  std::ranges::copy_if(m_constraints, std::back_inserter(firm), [](const Constraint& constraint) {
    return constraint.conditions.size() == 1 || constraint.evidence.size() >= k_firm_evidence;
  });
  return firm;
}

// Only knobs can be set back to what they were.
bool RootCauses::is_repeatable(const Record& failure) const {
  const auto is_knob = [&](const std::string& name) { return m_spec.find_knob(name) != nullptr; };
  return failure.sources == m_best.sources && failure.traits.size() == m_best.traits.size() &&
         std::ranges::all_of(differences(failure.traits, m_best.traits), is_knob);
}

bool RootCauses::may_be_flaky(const Record& failure) const {
  return failure.is_flaky ||
         (!failure.has_recurred && is_repeatable(failure) && std::ranges::any_of(m_records, [&](const Record& other) {
           return other.is_flaky && other.fails_like(failure);
         }));
}

// All that was concluded from such failures is weighed afresh, so one that happens elsewhere ends a wrong guess.
void RootCauses::learn_flakiness(const Record& failure) {
  std::erase_if(m_constraints, [&](const Constraint& constraint) {
    return record_of(constraint.evidence[0]).fails_like(failure) && is_of_flakiness(constraint);
  });
  const std::vector<Constraint> firm = firm_constraints();
  std::vector<Sighting> sightings;
  for (const Record& record : m_records) {
    const bool counts =
        record.fails_like(failure) ? record.is_flaky || !record.has_recurred : record.clears(*failure.failure);
    if (counts && !is_forbidden(record.traits, firm))
      sightings.push_back({&record.traits, record.clean_runs, record.failure.has_value(), record.is_flaky});
  }
  while (const auto value = flaky_value(sightings, m_best.traits, m_spec)) {
    Constraint constraint{
        {value->condition},
        fmt::format("{} of {} failed: {}", value->failures, count_of(value->runs, "run"), failure.cause)};
    for (const Record& record : m_records) {
      if (record.fails_like(failure) && value->condition.holds(record.traits) && !is_forbidden(record.traits, firm))
        constraint.evidence.push_back(record.node);
    }
    add(constraint);
    std::erase_if(sightings, [&](const Sighting& sighting) { return value->condition.holds(*sighting.traits); });
  }
}

void RootCauses::add(const Constraint& constraint) {
  std::erase_if(m_constraints,
                [&](const Constraint& old) { return std::ranges::includes(constraint.evidence, old.evidence); });
  m_constraints.push_back(constraint);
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
    auto constraint = may_be_flaky(failure) ? std::nullopt : by_difference(failure);
    if (!constraint && i + 1 == m_records.size()) constraint = by_correlation(failure);
    if (constraint) add(*constraint);
  }
}

}  // namespace arbor
