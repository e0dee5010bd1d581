// The half of RootCauses that asks for diagnostic runs.
#include <fmt/core.h>

#include <algorithm>

#include "propose/retry/root_cause.h"

namespace arbor {
namespace {

constexpr int k_most_probes = 5;  // for one failure

}  // namespace

// Why a constraint may be too wide.
struct RootCauses::Doubt {
  const Record* failure;  // the first that no other constraint explains
  Strings shared;         // knobs that it does not name, and of which all such failures have one value
};

// Narrowing takes a failure to follow from its version. Where many have no firm cause, that is put to the test.
const RootCauses::Record* RootCauses::failure_to_repeat() const {
  const auto is_untested = [&](const Record& record) {
    return !record.is_flaky && !record.has_recurred && is_repeatable(record);
  };
  const std::vector<Constraint> firm = firm_constraints();
  const auto is_loose = [&](const Record& record) { return record.failure && !is_forbidden(record.traits, firm); };
  const bool is_due = std::ranges::count_if(m_records, is_loose) >= 4 << std::min(m_recurrences, 10);
  for (size_t age = 1; age <= std::min(m_records.size(), k_open_cases); ++age) {
    const Record& failure = m_records[m_records.size() - age];
    if (!is_loose(failure) || !is_untested(failure) || failure.lacked_room || failure.probes > k_most_probes) continue;
    if (may_be_flaky(failure) ? !is_explained(failure) : is_due) return &failure;
  }
  return nullptr;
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

std::optional<RootCauses::Doubt> RootCauses::doubt_about(const Constraint& constraint, const Tree& tree) const {
  const auto is_knob = [&](const Condition& condition) { return m_spec.find_knob(condition.name) != nullptr; };
  if (!std::ranges::all_of(constraint.conditions, is_knob)) return std::nullopt;
  std::vector<const Record*> own;
  for (const NodeId node : constraint.evidence) {
    const Record& failure = record_of(node);
    if (!is_explained(failure.traits, constraint)) own.push_back(&failure);
  }
  if (own.empty() || own[0]->lacked_room || own[0]->probes > k_most_probes) return std::nullopt;
  Doubt doubt{own[0]};
  bool may_hide_partner = false;  // diagnostic runs are near copies of the failure, however many they are
  for (const Knob& knob : m_spec.knobs) {
    const Condition same{knob.name, "=", doubt.failure->traits.at(knob.name)};
    if (std::ranges::count(constraint.conditions, knob.name, &Condition::name) > 0 ||
        !std::ranges::all_of(own, [&](const Record* failure) { return same.holds(failure->traits); }))
      continue;
    doubt.shared.push_back(knob.name);
    may_hide_partner = may_hide_partner || same.value != knob.initial;
  }
  // What several patches have in common is for SharedCauses to test.
  const bool is_doubtful =
      constraint.evidence.size() == 1 || (may_hide_partner && tree.at(own[0]->node).action.change.patches.empty());
  return is_doubtful && !is_of_flakiness(constraint) ? std::optional(doubt) : std::nullopt;
}

// The forbidden values among other neighbours than they have failed with. If that runs, the constraint was too wide.
std::optional<Traits> RootCauses::elsewhere(const Constraint& constraint, const Doubt& doubt) const {
  Traits traits = doubt.failure->traits;
  for (const std::string& name : doubt.shared) {
    const auto other = std::find_if(m_records.rbegin(), m_records.rend(), [&](const Record& record) {
      return record.clears(Kind::crash) && record.traits.at(name) != traits.at(name);
    });
    if (other != m_records.rend()) traits[name] = other->traits.at(name);
  }
  // A threshold on a range that rests on one value is tried at the far end.
  const Condition& condition = constraint.conditions[0];
  if (const Knob* knob = m_spec.find_knob(condition.name);
      knob->range && condition.relation != "=" && constraint.conditions.size() == 1) {
    traits[knob->name] = *knob->accept(real_text(condition.relation == ">=" ? knob->range->high : knob->range->low));
  }
  return traits == doubt.failure->traits || is_explained(traits, constraint) ? std::nullopt : std::optional(traits);
}

bool RootCauses::is_explained(const Traits& traits, const Constraint& but_for) const {
  return std::ranges::any_of(m_constraints,
                             [&](const Constraint& other) { return &other != &but_for && other.forbids(traits); });
}

std::optional<Proposal> RootCauses::probe(const Tree& tree) const {
  const KnobValues present = m_spec.all_knobs(tree.best().candidate.knobs);
  const auto offer_for = [&](const Record& failure, const std::optional<Traits>& traits) -> std::optional<Proposal> {
    const auto is_users_objection = [&](const Constraint& constraint) {
      return constraint.is_users && constraint.forbids(*traits);
    };
    if (!traits || std::ranges::any_of(tree.constraints(), is_users_objection)) return std::nullopt;
    Action action{.category = "diagnosis", .origin = Origin::critic, .sources = {failure.node}};
    action.depth = failure.failure == Kind::incorrect ? Depth::verified_screen : Depth::screen;
    for (const auto& [name, value] : present) {
      if (!m_spec.accepts(name, traits->at(name))) return std::nullopt;
      if (traits->at(name) != value) action.change.knobs[name] = traits->at(name);
    }
    action.title = fmt::format("Diagnose #{} with {}", failure.node, describe(action.change.knobs));
    if (action.change.empty()) return std::nullopt;
    return Proposal{action, 0, 0, true};
  };
  if (const Record* failure = failure_to_repeat()) {
    if (auto offer = offer_for(*failure, failure->traits)) {
      offer->action.title = fmt::format("Diagnose #{} by running it again", failure->node);
      return offer;
    }
  }
  for (size_t age = 1; age <= std::min(m_records.size(), k_open_cases); ++age) {
    const Record& failure = m_records[m_records.size() - age];
    if (!failure.failure || failure.probes >= k_most_probes || is_explained(failure) || may_be_flaky(failure)) continue;
    if (auto offer = offer_for(failure, narrowing(failure))) return offer;
  }
  for (const Constraint& constraint : m_constraints) {
    const auto doubt = doubt_about(constraint, tree);
    if (auto offer = doubt ? offer_for(*doubt->failure, elsewhere(constraint, *doubt)) : std::nullopt) return offer;
  }
  return std::nullopt;
}

}  // namespace arbor
