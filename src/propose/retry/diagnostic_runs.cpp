// The half of RootCauses that asks for diagnostic runs.
#include <fmt/core.h>

#include <algorithm>

#include "propose/retry/root_cause.h"

namespace arbor {
namespace {

constexpr int k_most_probes = 5;  // for one failure

}  // namespace

std::optional<Proposal> RootCauses::probe(const Tree& tree) const {
  for (const Trial* failure : recent_failures()) {
    if (auto proposal = needs_repeating(*failure) ? diagnostic_run(*failure, failure->traits, tree) : std::nullopt)
      return proposal;
  }
  for (const Trial* failure : recent_failures()) {
    if (is_forbidden(failure->traits, m_constraints) || may_be_flaky(*failure)) continue;
    const auto traits = bisected(*failure);
    if (auto proposal = traits ? diagnostic_run(*failure, *traits, tree) : std::nullopt) return proposal;
  }
  for (const Constraint& constraint : m_constraints) {
    if (auto proposal = retest(constraint, tree)) return proposal;
  }
  return std::nullopt;
}

// Bisection takes a failure to follow from its version. Where many have no firm cause, that is put to the test.
bool RootCauses::needs_repeating(const Trial& failure) const {
  if (failure.is_flaky || failure.has_recurred || failure.failure == Reason::out_of_memory || !is_repeatable(failure))
    return false;
  const auto is_loose = [&](const Trial& trial) {
    return trial.failure && std::ranges::none_of(m_constraints, [&](const Constraint& constraint) {
             return is_firm(constraint) && constraint.forbids(trial.traits);
           });
  };
  // Each failure that has recurred doubles the wait.
  const auto recurrences = std::min<ptrdiff_t>(std::ranges::count_if(m_trials, &Trial::has_recurred) / 2, 10);
  return is_loose(failure) && (may_be_flaky(failure) || std::ranges::count_if(m_trials, is_loose) >= 4 << recurrences);
}

// Halfway to the nearest clean run that has all that the failure is known to need. It keeps the least suspect
// differences, so it should pass.
std::optional<Traits> RootCauses::bisected(const Trial& failure) const {
  const Conditions needed = needed_for(failure);
  const Trial* nearest = nullptr;
  Strings apart;
  for (const Trial& trial : m_trials) {
    if (!trial.clears(failure) || !trial.meets(needed)) continue;
    const Strings names = failure.differences(trial, nearest == nullptr ? SIZE_MAX : apart.size());
    if (nearest != nullptr && names.size() > apart.size()) continue;
    nearest = &trial;
    apart = names;
  }
  if (apart.size() < 2) return std::nullopt;
  const auto has_run_cleanly = [&](const std::string& name) {
    return is_cleared(widened({{name, "=", failure.traits.at(name)}}, failure).conditions, failure);
  };
  const auto suspects =
      static_cast<size_t>(apart.end() - std::stable_partition(apart.begin(), apart.end(), has_run_cleanly));
  Traits traits = failure.traits;
  for (size_t i = apart.size() - ((suspects == 0 ? apart.size() : suspects) + 1) / 2; i < apart.size(); ++i) {
    if (!nearest->traits.contains(apart[i])) return std::nullopt;
    traits[apart[i]] = nearest->traits.at(apart[i]);
  }
  return traits;
}

// The forbidden values among other neighbours than they have failed with. If that runs, the constraint was too wide.
std::optional<Proposal> RootCauses::retest(const Constraint& constraint, const Tree& tree) const {
  std::vector<Constraint> others = m_constraints;
  std::erase(others, constraint);
  std::vector<const Trial*> own;
  for (const NodeId node : constraint.evidence) {
    if (!is_forbidden(trial_of(node).traits, others)) own.push_back(&trial_of(node));
  }
  const auto is_knob = [&](const Condition& condition) { return m_spec.find_knob(condition.name) != nullptr; };
  if (own.empty() || own[0]->failure == Reason::out_of_memory || !std::ranges::all_of(constraint.conditions, is_knob))
    return std::nullopt;
  Traits traits = own[0]->traits;
  bool is_doubtful = constraint.evidence.size() == 1;
  for (const Knob& knob : m_spec.knobs) {
    const Conditions same{{knob.name, "=", traits.at(knob.name)}};
    if (std::ranges::count(constraint.conditions, knob.name, &Condition::name) > 0 ||
        !std::ranges::all_of(own, [&](const Trial* failure) { return failure->meets(same); }))
      continue;
    // It may be a hidden partner. What several patches have in common is for SharedCauses to test.
    is_doubtful = is_doubtful || (same[0].value != knob.initial && tree.at(own[0]->node).action.change.patches.empty());
    const auto other = std::find_if(m_trials.rbegin(), m_trials.rend(),
                                    [&](const Trial& trial) { return !trial.failure && !trial.meets(same); });
    if (other != m_trials.rend()) traits[knob.name] = other->traits.at(knob.name);
  }
  // A threshold on a range is tried at the far end.
  const auto& [name, relation, value] = constraint.conditions[0];
  if (const Knob& knob = *m_spec.find_knob(name); knob.range && relation != "=" && constraint.conditions.size() == 1)
    traits[name] = *knob.accept(real_text(relation == ">=" ? knob.range->high : knob.range->low));
  if (!is_doubtful || traits == own[0]->traits || is_forbidden(traits, others) || is_intermittent(constraint))
    return std::nullopt;
  return diagnostic_run(*own[0], traits, tree);
}

std::optional<Proposal> RootCauses::diagnostic_run(const Trial& failure, const Traits& traits, const Tree& tree) const {
  const auto is_users_objection = [&](const Constraint& one) { return one.is_users && one.forbids(traits); };
  if (failure.probes > k_most_probes || std::ranges::any_of(tree.constraints(), is_users_objection))
    return std::nullopt;
  Action action{.category = "diagnosis", .origin = Origin::critic, .sources = {failure.node}};
  action.depth = is_incorrect(*failure.failure) ? Depth::verified_screen : Depth::screen;
  for (const auto& [name, value] : m_spec.all_knobs(tree.best().candidate.knobs)) {
    if (!m_spec.accepts(name, traits.at(name))) return std::nullopt;
    if (traits.at(name) != value) action.change.knobs[name] = traits.at(name);
  }
  if (action.change.empty()) return std::nullopt;
  action.title =
      fmt::format("Diagnose #{} {}", failure.node,
                  traits == failure.traits ? "by running it again" : "with " + describe(action.change.knobs));
  return Proposal{action, 0, 0, true};
}

}  // namespace arbor
