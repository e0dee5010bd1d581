#include "propose/knobs/failure_model.h"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <numeric>
#include <set>

namespace arbor {
namespace {

constexpr size_t k_most_failures = 96;
constexpr size_t k_most_passes = 512;
constexpr size_t k_most_thresholds = 8;
constexpr size_t k_most_alternatives = 8;
constexpr size_t k_explanations = 40;
constexpr double k_unexplained = 0.005;  // the odds of a failure that follows no rule

// What is expected of a program before any failure. They were chosen on measured configuration spaces.
constexpr double k_lone_values = 0.3;    // that always fail
constexpr double k_clashes = 2;          // twice the number of pairs that do
constexpr double k_both_on = 4;          // how much likelier that is for two switches that are on
constexpr double k_alternatives = 0.05;  // the odds that two neighbouring switches are such

// A condition, and which of the runs met it.
struct Suspect {
  KnobCondition condition;
  double share = 0;  // of the suspicion that rests on its knob
  bool is_on = false;
  std::bitset<k_most_passes> passes;
  std::bitset<k_most_failures> failures;
};

std::vector<KnobCondition> conditions_on(size_t knob, Axis axis, const std::vector<Point>& passed,
                                         const std::vector<Point>& failed) {
  std::set<double> places;
  for (const Point& point : failed) places.insert(point[knob]);
  std::vector<KnobCondition> conditions;
  if (axis != Axis::range) {
    for (const double place : places) conditions.push_back({knob, place, place});
  }
  if (axis == Axis::category) return conditions;
  // Between the values that have been seen, as a threshold may lie anywhere.
  for (const Point& point : passed) places.insert(point[knob]);
  const Values sorted(places.begin(), places.end());
  std::set<double> cuts;
  for (size_t i = 1; i <= std::min(sorted.size() - 1, k_most_thresholds); ++i) {
    const size_t above = i * sorted.size() / (std::min(sorted.size() - 1, k_most_thresholds) + 1);
    cuts.insert((sorted[above - 1] + sorted[above]) / 2);
  }
  const auto [least, most] = std::ranges::minmax(passed, {}, [&](const Point& point) { return point[knob]; });
  if (const auto next = places.upper_bound(most[knob]); next != places.end()) {
    for (const double part : {0.25, 0.75}) cuts.insert(std::lerp(most[knob], *next, part));
  }
  if (const auto next = places.lower_bound(least[knob]); next != places.begin()) {
    for (const double part : {0.25, 0.75}) cuts.insert(std::lerp(least[knob], *std::prev(next), part));
  }
  for (const double cut : cuts) conditions.insert(conditions.end(), {{knob, -1, cut}, {knob, cut, 2}});
  return conditions;
}

std::vector<Suspect> suspects_in(const KnobSpace& space, const std::vector<Point>& passed,
                                 const std::vector<Point>& failed) {
  std::vector<Suspect> suspects;
  for (size_t knob = 0; knob < space.knob_count(); ++knob) {
    const bool is_binary = space.levels(knob) == 2;
    const auto conditions = conditions_on(knob, is_binary ? Axis::category : space.axes()[knob], passed, failed);
    for (const KnobCondition& condition : conditions) {
      const auto rivals = std::max(static_cast<double>(conditions.size()), std::min(space.levels(knob), 8.0));
      Suspect suspect{condition, 1 / rivals, space.position_when_on(knob) == condition.low};
      for (size_t i = 0; i < passed.size(); ++i) suspect.passes[i] = condition.holds(passed[i]);
      for (size_t i = 0; i < failed.size(); ++i) suspect.failures[i] = condition.holds(failed[i]);
      if (suspect.failures.any()) suspects.push_back(suspect);
    }
  }
  return suspects;
}

// Values that fail alone, or in twos.
std::vector<KnobRule> clashes(const KnobSpace& space, const std::vector<Suspect>& suspects) {
  const auto knobs = static_cast<double>(space.knob_count());
  std::vector<KnobRule> rules;
  for (auto a = suspects.begin(); a != suspects.end(); ++a) {
    if (a->passes.none()) rules.push_back({{a->condition}, 0, 0, k_lone_values * a->share / knobs});
    for (auto b = suspects.begin(); b->condition.knob < a->condition.knob; ++b) {
      if ((a->passes & b->passes).any() || (a->failures & b->failures).none()) continue;
      const double usual = k_clashes * a->share * b->share / knobs / knobs;
      rules.push_back({{a->condition, b->condition}, 0, 1, a->is_on && b->is_on ? k_both_on * usual : usual});
    }
  }
  return rules;
}

// People list switches side by side where they are alternatives, sometimes after the one that needs one of them.
std::vector<KnobRule> alternatives(const KnobSpace& space, const std::vector<Point>& passed) {
  std::vector<KnobRule> rules;
  for (size_t first = 0; first < space.knob_count(); ++first) {
    std::vector<KnobCondition> switches;
    for (size_t knob = first; knob < std::min(space.knob_count(), first + k_most_alternatives); ++knob) {
      const auto on = space.position_when_on(knob);
      if (!on) break;
      switches.push_back({knob, *on, *on});
      if (switches.size() < 2) continue;
      const double odds = k_alternatives * std::pow(0.8, switches.size() - 2);
      rules.push_back({switches, 1, 1, odds});
      rules.push_back({switches, 0, 1, 0.2 * odds});
      KnobCondition& parent = rules.emplace_back(KnobRule{switches, 1, 1, 0.4 * odds}).conditions[0];
      parent.low = parent.high = 1 - parent.low;
    }
  }
  std::erase_if(rules, [&](const KnobRule& rule) {
    return !std::ranges::all_of(passed, [&](const Point& point) { return rule.allows(point); });
  });
  return rules;
}

// Draws sets of rules that account for the failures.
class Explainer {
 public:
  Explainer(const std::vector<KnobRule>& rules, size_t failures)
      : m_rules(rules), m_fitting(failures), m_own_odds(failures, k_unexplained) {
    for (size_t rule = 0; rule < rules.size(); ++rule) {
      for (const size_t failure : rules[rule].explains) {
        m_own_odds[failure] += rules[rule].odds;
        m_fitting[failure].push_back(rule);
      }
    }
  }

  // Takes a rule for each failure that has none yet, and then corrects that greed by a sweep of Gibbs sampling.
  std::vector<KnobRule> draw(std::mt19937_64& random) {
    m_causes.assign(m_fitting.size(), 0);
    m_is_taken.assign(m_rules.size(), false);
    std::vector<size_t> order(m_fitting.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random);
    for (const size_t failure : order) {
      if (m_causes[failure] == 0) explain(failure, random);
    }
    std::vector<KnobRule> taken;
    for (size_t rule = 0; rule < m_rules.size(); ++rule) {
      take(rule, false);
      double odds = m_rules[rule].odds;
      for (const size_t failure : m_rules[rule].explains) odds /= m_causes[failure] > 0 ? 1 : k_unexplained;
      take(rule, std::uniform_real_distribution()(random) * (1 + odds) < odds);
      if (m_is_taken[rule]) taken.push_back({m_rules[rule].conditions, m_rules[rule].least, m_rules[rule].most});
    }
    return taken;
  }

 private:
  void explain(size_t failure, std::mt19937_64& random) {
    Values weights;
    for (const size_t rule : m_fitting[failure]) {
      double& weight = weights.emplace_back(m_rules[rule].odds);
      for (const size_t other : m_rules[rule].explains)
        weight /= other == failure || m_causes[other] > 0 ? 1 : std::min(m_own_odds[other], 0.5);
    }
    weights.push_back(k_unexplained);
    const size_t choice = std::discrete_distribution<size_t>(weights.begin(), weights.end())(random);
    if (choice < m_fitting[failure].size()) take(m_fitting[failure][choice], true);
  }

  void take(size_t rule, bool is_wanted) {
    if (m_is_taken[rule] == is_wanted) return;
    m_is_taken[rule] = is_wanted;
    for (const size_t failure : m_rules[rule].explains) m_causes[failure] += is_wanted ? 1 : -1;
  }

  const std::vector<KnobRule>& m_rules;
  std::vector<bool> m_is_taken;
  // For each failure: the rules that it breaks, the odds that it has one to itself, and how many of them are taken.
  std::vector<std::vector<size_t>> m_fitting;
  Values m_own_odds;
  std::vector<int> m_causes;
};

}  // namespace

int KnobRule::count(const Point& point) const {
  return static_cast<int>(
      std::ranges::count_if(conditions, [&](const KnobCondition& one) { return one.holds(point); }));
}

bool KnobRule::allows(const Point& point) const {
  const int holding = count(point);
  return holding >= least && holding <= most;
}

void FailureModel::fit(const Outcomes& outcomes) {
  m_explanations.clear();
  if (outcomes.failed.empty() || outcomes.passed.empty()) return;
  const auto recent = static_cast<std::ptrdiff_t>(std::min(outcomes.failed.size(), k_most_failures));
  const std::vector<Point> failed(outcomes.failed.end() - recent, outcomes.failed.end());
  std::vector<Point> passed;
  std::ranges::sample(outcomes.passed, std::back_inserter(passed), k_most_passes, m_random);
  std::vector<KnobRule> rules = clashes(m_space, suspects_in(m_space, passed, failed));
  std::ranges::move(alternatives(m_space, passed), std::back_inserter(rules));
  for (KnobRule& rule : rules) {
    for (size_t i = 0; i < failed.size(); ++i) {
      if (!rule.allows(failed[i])) rule.explains.push_back(i);
    }
  }
  Explainer explainer(rules, failed.size());
  while (m_explanations.size() < k_explanations) m_explanations.push_back(explainer.draw(m_random));
}

double FailureModel::chance_to_run(const Point& point) const {
  const auto allowing = std::ranges::count_if(m_explanations, [&](const std::vector<KnobRule>& rules) {
    return std::ranges::all_of(rules, [&](const KnobRule& rule) { return rule.allows(point); });
  });
  return (static_cast<double>(allowing) + 0.2) / (static_cast<double>(m_explanations.size()) + 0.2);
}

// Each step changes one knob of a broken rule. A switch that is as in `origin` gives way first, to make a swap.
Point FailureModel::mended(Point point, const Point& origin) {
  if (m_explanations.empty()) return point;
  const std::vector<KnobRule>& rules = m_explanations[m_random() % m_explanations.size()];
  for (size_t step = 0; step < 2 * m_space.knob_count(); ++step) {
    const auto broken = std::ranges::find_if(rules, [&](const KnobRule& rule) { return !rule.allows(point); });
    if (broken == rules.end()) break;
    const bool has_too_many = broken->count(point) > broken->most;
    Values weights;
    for (const KnobCondition& condition : broken->conditions) {
      const bool has_moved = point[condition.knob] != origin[condition.knob];
      const bool may_flip = m_space.levels(condition.knob) == 2;
      weights.push_back(condition.holds(point) != has_too_many ? 0 : has_moved ? 1 : may_flip ? 3 : 1e-9);
    }
    const size_t knob =
        broken->conditions[std::discrete_distribution<size_t>(weights.begin(), weights.end())(m_random)].knob;
    point[knob] = m_space.levels(knob) == 2 ? 1 - point[knob] : origin[knob];
  }
  return point;
}

}  // namespace arbor
