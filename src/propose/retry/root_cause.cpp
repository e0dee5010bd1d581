#include "propose/retry/root_cause.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "store/traits.h"

namespace arbor {
namespace {

constexpr size_t k_most_trials = 400;
constexpr size_t k_recent_trials = 12;  // a failure is worked on while it is among so many
constexpr size_t k_firm_evidence = 6;
constexpr int k_runs_to_a_second_pair = 4;
constexpr int k_least_alike_failures = 3;
// Diagnostic runs can settle a failure that always recurs, so chance must be ruled out firmly. For a flaky one a wrong
// guess is cheap, as the next failure puts it right, and no guess is dear, as each winner is lost to it.
constexpr double k_least_odds = 1000;
constexpr double k_least_flaky_odds = 2;

struct FailureRate {
  int failures = 0;
  int runs = 0;

  // Of these very outcomes, where every rate is as likely as any other.
  [[nodiscard]] double log_likelihood() const {
    int sign = 0;
    return lgamma_r(failures + 1, &sign) + lgamma_r(runs - failures + 1, &sign) - lgamma_r(runs + 2, &sign);
  }
};

// The log of the Bayes factor for a higher rate with a value than without it, against one rate for all.
double log_odds_of_blame(const FailureRate& with, const FailureRate& without) {
  if (with.failures < k_least_alike_failures || with.failures * without.runs <= 4 * without.failures * with.runs)
    return 0;
  const FailureRate all{with.failures + without.failures, with.runs + without.runs};
  return with.log_likelihood() + (without.failures == 0 ? 0 : without.log_likelihood()) - all.log_likelihood();
}

}  // namespace

bool RootCauses::Trial::meets(const Conditions& conditions) const {
  return std::ranges::all_of(conditions, [&](const Condition& condition) { return condition.holds(traits); });
}

Strings RootCauses::Trial::differences(const Trial& other, size_t most) const {
  Strings names;
  for (const auto& [name, value] : traits) {
    if (const auto its = other.traits.find(name); its == other.traits.end() || its->second != value)
      names.push_back(name);
    if (names.size() > most) break;
  }
  return names;
}

RootCauses::RootCauses(const Spec& spec, std::vector<Constraint> constraints)
    : m_spec(spec), m_constraints(std::move(constraints)) {
  std::erase_if(m_constraints, std::mem_fn(&Constraint::is_users));
}

void RootCauses::tell(const Node& node, bool should_learn) {
  Trial trial = trial_for(node);
  if (node.ended(Outcome::kept)) m_best = trial;
  for (Trial& source : m_trials) {
    if (node.action.origin == Origin::critic && node.action.sources == std::vector{source.node})
      trial.probes = ++source.probes;
  }
  // A patch that fails says nothing about the knobs and settings under it.
  if (trial.failure ? !node.action.change.patches.empty() && !is_cited(node.id) : node.verdict->metrics.empty()) return;
  std::erase_if(m_constraints, [&](const Constraint& constraint) {
    return should_learn && constraint.forbids(trial.traits) && trial.clears(trial_of(constraint.evidence[0])) &&
           (node.ended(Outcome::kept) || !is_intermittent(constraint));
  });
  for (Trial& twin : m_trials) {
    if ((!twin.failure && !trial.failure) || twin.traits != trial.traits || twin.sources != trial.sources) continue;
    if (twin.failure && trial.clears(twin)) twin.is_flaky = true;
    if (trial.failure && twin.clears(trial)) trial.is_flaky = true;
    if (twin.failure == trial.failure) twin.has_recurred = trial.has_recurred = true;
  }
  if (m_trials.size() >= k_most_trials) {
    const auto spare =
        std::ranges::find_if(m_trials, [&](const Trial& old) { return old.node != k_root && !is_cited(old.node); });
    if (spare != m_trials.end()) m_trials.erase(spare);
  }
  m_trials.push_back(trial);
  if (should_learn) learn(trial);
}

void RootCauses::recall(const Tree& tree, const std::set<NodeId>& pardoned) {
  for (const Node& node : tree.nodes()) {
    // An adopted constraint may cite any failure.
    if (node.verdict && (is_cited(node.id) || (!node.is_side_branch() && !pardoned.contains(node.id))))
      tell(node, false);
  }
}

void RootCauses::adopt(const Constraint& constraint, const Tree& tree) {
  if (std::ranges::count(m_constraints, constraint.conditions, &Constraint::conditions) > 0) return;
  for (const NodeId node : constraint.evidence) {
    const auto place = std::ranges::lower_bound(m_trials, node, {}, &Trial::node);
    if (place == m_trials.end() || place->node != node) m_trials.insert(place, trial_for(tree.at(node)));
  }
  m_constraints.push_back(constraint);
}

std::set<NodeId> RootCauses::lift(const Constraint& constraint) {
  std::erase(m_constraints, constraint);
  std::set<NodeId> dropped;
  for (const Trial& trial : m_trials) {
    if (trial.failure && constraint.forbids(trial.traits) && !is_cited(trial.node)) dropped.insert(trial.node);
  }
  std::erase_if(m_trials, [&](const Trial& trial) { return dropped.contains(trial.node); });
  return dropped;
}

bool RootCauses::explains(const Node& node) const {
  return is_forbidden(traits_of(node.candidate, m_spec), m_constraints);
}

RootCauses::Trial RootCauses::trial_for(const Node& node) const {
  const Verdict& verdict = *node.verdict;
  Trial trial{node.id, traits_of(node.candidate, m_spec), node.candidate.tree};
  trial.verified = verdict.verified;
  trial.is_brief = node.action.origin == Origin::playbook && node.action.depth == Depth::verified_screen;
  if (node.failed()) {
    trial.failure = verdict.reason;
    trial.cause = verdict.explanation();
    // Its first runs were clean. A server's later runs may be at another concurrency.
    trial.is_flaky = !is_incorrect(verdict.reason) && node.runs >= k_runs_to_a_second_pair && !m_spec.workload.stays_up;
  } else {
    trial.runs = std::max({1, verdict.plain_runs, verdict.effect ? static_cast<int>(verdict.effect->pairs) : 0});
  }
  return trial;
}

const RootCauses::Trial& RootCauses::trial_of(NodeId node) const {
  return *std::ranges::find(m_trials, node, &Trial::node);
}

std::vector<const RootCauses::Trial*> RootCauses::recent_failures() const {
  std::vector<const Trial*> failures;
  for (size_t age = 1; age <= std::min(m_trials.size(), k_recent_trials); ++age) {
    if (const Trial& trial = m_trials[m_trials.size() - age]; trial.failure) failures.push_back(&trial);
  }
  return failures;
}

bool RootCauses::is_cited(NodeId node) const {
  return std::ranges::any_of(
      m_constraints, [&](const Constraint& constraint) { return std::ranges::count(constraint.evidence, node) > 0; });
}

bool RootCauses::is_cleared(const Conditions& conditions, const Trial& failure) const {
  return std::ranges::any_of(m_trials,
                             [&](const Trial& trial) { return trial.clears(failure) && trial.meets(conditions); });
}

// A few failures by chance can suggest a constraint on several values.
bool RootCauses::is_firm(const Constraint& constraint) {
  return constraint.conditions.size() == 1 || constraint.evidence.size() >= k_firm_evidence;
}

// Whether it was made although its values also run cleanly, so that one more clean run is no news.
bool RootCauses::is_intermittent(const Constraint& constraint) const {
  return constraint.conditions.size() == 1 && is_cleared(constraint.conditions, trial_of(constraint.evidence[0]));
}

// Only knobs can be set back to what they were.
bool RootCauses::is_repeatable(const Trial& failure) const {
  return failure.sources == m_best.sources && failure.traits.size() == m_best.traits.size() &&
         std::ranges::all_of(failure.differences(m_best),
                             [&](const std::string& name) { return m_spec.find_knob(name) != nullptr; });
}

// Once one failure of a sort has proved flaky, so may any that has not been seen to recur.
bool RootCauses::may_be_flaky(const Trial& failure) const {
  const auto proved_flaky = [&](const Trial& other) { return other.is_flaky && other.failure == failure.failure; };
  return failure.is_flaky ||
         (!failure.has_recurred && std::ranges::any_of(m_trials, proved_flaky) && is_repeatable(failure));
}

// The values in which alone some clean run differs from the failure.
RootCauses::Conditions RootCauses::needed_for(const Trial& failure) const {
  std::set<std::string> names;
  for (const Trial& trial : m_trials) {
    const Strings apart = trial.clears(failure) ? failure.differences(trial, 1) : Strings();
    if (apart.size() == 1) names.insert(apart[0]);
  }
  Conditions needed;
  for (const std::string& name : names) needed.push_back({name, "=", failure.traits.at(name)});
  return needed;
}

// "BATCH = 64" becomes "BATCH >= 64" where nothing that large has run, and there is reason to expect a threshold.
Constraint RootCauses::widened(Conditions conditions, const Trial& failure) const {
  const auto evidence = [&](const Conditions& tried) {
    std::vector<NodeId> nodes;
    for (const Trial& trial : m_trials) {
      if (trial.failure && is_incorrect(*trial.failure) == is_incorrect(*failure.failure) && trial.meets(tried))
        nodes.push_back(trial.node);
    }
    return nodes;
  };
  std::ranges::sort(conditions, {}, &Condition::name);
  for (size_t i = 0; i < conditions.size(); ++i) {
    const Knob* knob = m_spec.find_knob(conditions[i].name);
    for (const char* relation : {">=", "<="}) {
      if (knob == nullptr || !knob->is_ordered() || conditions[i].relation != "=") break;
      Conditions wider = conditions;
      wider[i].relation = relation;
      if (!is_cleared(wider, failure) &&
          (knob->range || failure.failure == Reason::out_of_memory || evidence(wider) != evidence(conditions)))
        conditions = wider;
    }
  }
  return {conditions, failure.cause, evidence(conditions)};
}

// What a failure needs is to blame. Where that has also run cleanly, it has a partner: one that a like failure needs.
std::optional<Constraint> RootCauses::by_difference(const Trial& failure) const {
  const Conditions needed = needed_for(failure);
  if (needed.empty()) return std::nullopt;
  if (!is_cleared(needed, failure)) return widened(needed, failure);
  for (const Trial* other : recent_failures()) {
    for (const Condition& partner : needed_for(*other)) {
      if (other->failure != failure.failure || !failure.traits.contains(partner.name)) continue;
      Conditions both = needed;
      both.push_back({partner.name, "=", failure.traits.at(partner.name)});
      if (is_cleared(both, failure)) continue;
      if (Constraint constraint = widened(both, failure); constraint.forbids(other->traits)) return constraint;
    }
  }
  return std::nullopt;
}

// The value or threshold which, with what the failure is known to need, best accounts for all failures of its sort.
std::optional<Constraint> RootCauses::by_odds(const Trial& failure) const {
  const bool is_flaky = may_be_flaky(failure);
  std::vector<const Trial*> trials;
  for (const Trial& trial : m_trials) {
    const bool is_alike = trial.failure == failure.failure && may_be_flaky(trial) == is_flaky;
    if ((is_alike || trial.clears(failure)) && !(is_flaky && is_forbidden(trial.traits, m_constraints)))
      trials.push_back(&trial);
  }
  // A flaky failure differs from its clean neighbours by chance, and may owe nothing to its own values.
  const Conditions needed = is_flaky ? Conditions() : needed_for(failure);
  std::set<Traits::value_type> values(failure.traits.begin(), failure.traits.end());
  for (const Trial* trial : trials) {
    if (is_flaky && trial->failure) values.insert(trial->traits.begin(), trial->traits.end());
  }
  std::vector<Conditions> suspects;
  for (const std::string& relation : Strings{"=", ">=", "<="}) {
    for (const auto& [name, value] : values) {
      if (const Knob* knob = m_spec.find_knob(name); relation == "=" || (knob != nullptr && knob->is_ordered()))
        suspects.emplace_back(needed).push_back({name, relation, value});
    }
  }
  std::optional<Constraint> culprit;
  double best_odds = std::log(is_flaky ? k_least_flaky_odds : k_least_odds);
  for (const Conditions& suspect : suspects) {
    if (m_best.meets(suspect) || (!is_flaky && is_cleared(suspect, failure))) continue;
    FailureRate with;
    FailureRate without;
    for (const Trial* trial : trials) {
      FailureRate& rate = trial->meets(suspect) ? with : without;
      rate = {rate.failures + (trial->failure ? 1 : 0), rate.runs + trial->runs};
    }
    // Any of the traits might have been the one.
    const double odds = log_odds_of_blame(with, without) - std::log(static_cast<double>(failure.traits.size()));
    if (odds <= best_odds) continue;
    best_odds = odds;
    culprit = widened(suspect, failure);
    if (is_flaky)
      culprit->cause = fmt::format("{} of {} failed: {}", with.failures, count_of(with.runs, "run"), failure.cause);
  }
  return culprit;
}

// It replaces those whose failures it accounts for.
void RootCauses::add(const Constraint& constraint) {
  std::erase_if(m_constraints,
                [&](const Constraint& old) { return std::ranges::includes(constraint.evidence, old.evidence); });
  m_constraints.push_back(constraint);
}

void RootCauses::learn(const Trial& latest) {
  for (Constraint& constraint : m_constraints) {
    if (latest.failure && constraint.forbids(latest.traits)) constraint.evidence.push_back(latest.node);
  }
  const auto is_news = [&](const Trial& trial) { return trial.failure && trial.traits == latest.traits; };
  if (const auto news = std::find_if(m_trials.rbegin(), m_trials.rend(), is_news);
      news != m_trials.rend() && may_be_flaky(*news)) {
    // The guesses about such failures are weighed afresh, so one that happens elsewhere ends a wrong guess.
    std::erase_if(m_constraints, [&](const Constraint& constraint) {
      return trial_of(constraint.evidence[0]).failure == news->failure &&
             (!is_firm(constraint) || is_intermittent(constraint));
    });
    while (const auto constraint = by_odds(*news)) add(*constraint);
  }
  for (const Trial* failure : recent_failures()) {
    if (is_forbidden(failure->traits, m_constraints) || may_be_flaky(*failure)) continue;
    auto constraint = by_difference(*failure);
    if (!constraint && failure->node == latest.node) constraint = by_odds(*failure);
    if (constraint) add(*constraint);
  }
}

}  // namespace arbor
