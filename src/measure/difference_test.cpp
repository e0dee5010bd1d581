#include "measure/difference_test.h"

#include <fmt/format.h>

#include <algorithm>

#include "measure/lockstep.h"
#include "workload/formats/metrics.h"

namespace arbor {
namespace {

constexpr size_t k_pairs_to_first_look = 6;
constexpr size_t k_plain_pairs_to_plan = 3;
constexpr size_t k_plain_pairs_to_trust = 5;
constexpr double k_seconds_after_verdict = 30;
constexpr int k_most_setbacks = 4;  // of lockstep, after which plain pairs get all the time

class DifferenceTest {
 public:
  explicit DifferenceTest(PairedRunner& runner)
      : m_runner(runner), m_objective(runner.workload().spec().objective), m_baseline(runner.workload().baseline()) {}

  tl::expected<Differences, FailedRun> run(double most_seconds) {
    const Budget& budget = m_runner.workload().budget();
    const double start = budget.now();
    double until = start + most_seconds;
    const Pairs& plain = m_runner.plain();
    while (!is_decided() && m_runner.affords_pair() && !is_past_last_look(plain.size()) &&
           (budget.now() < until || plain.size() < k_pairs_to_first_look)) {
      if (const auto slices = slices_for_next_pair()) {
        m_setbacks += m_runner.add_lockstep(*slices) ? 1 : 0;
        if (m_runner.is_settled() && is_scheduled_look(m_runner.lockstep().size())) look_in_lockstep();
        continue;
      }
      if (const auto failed = m_runner.add_plain()) {
        if (failed->failure.reason == Reason::out_of_budget) break;
        return tl::unexpected(*failed);
      }
      if (m_result.overall.name.empty()) find_cases();
      if (is_scheduled_look(plain.size()) || (m_baseline.spread == 0 && plain.size() == 3)) look_plainly();
      // One slower case settles the verdict, so the others get only a while longer.
      if (std::ranges::count(m_result.cases, Difference::slower, &CaseResult::difference) > 0)
        until = std::min(until, budget.now() + std::max(k_seconds_after_verdict, 2 * (budget.now() - start)));
    }
    if (!is_decided()) look_plainly();
    if (!is_decided()) look_in_lockstep();
    return m_result;
  }

 private:
  [[nodiscard]] bool is_decided() const {
    return m_result.overall.difference != Difference::undecided &&
           std::ranges::count(m_result.cases, Difference::undecided, &CaseResult::difference) == 0;
  }

  // The objective is tested on both kinds of pair.
  [[nodiscard]] double confidence() const { return confidence_of_each_look(m_result.cases.size() + 2); }

  void find_cases() {
    m_result.overall.name = m_objective.metric;
    const Pair& pair = m_runner.plain().back();
    const Strings before = cases_of(pair.incumbent.metrics, m_objective.metric, m_baseline.units);
    const Strings after = cases_of(pair.candidate.metrics, m_objective.metric, m_baseline.units);
    Strings dropped;
    Strings added;
    std::ranges::set_difference(before, after, std::back_inserter(dropped));
    std::ranges::set_difference(after, before, std::back_inserter(added));
    for (const std::string& name : before) {
      if (!is_among(name, dropped)) m_result.cases.push_back({name});
    }
    if (!dropped.empty())
      m_result.notes.push_back("Cases that are gone, and so not compared: " + excerpt(join(dropped, ", "), 500));
    if (!added.empty())
      m_result.notes.push_back("Cases that are new, and so not compared: " + excerpt(join(added, ", "), 500));
    m_has_other_cases = before != after && !m_result.cases.empty();
    if (before != after && m_result.cases.empty())
      m_result.notes.emplace_back("No case is on both sides, so the overall figures may be of different work");
  }

  // Three pairs in four, where the plain runs are noisy. A time that the benchmark reports would include its stops.
  [[nodiscard]] std::optional<Slices> slices_for_next_pair() const {
    const Pairs& plain = m_runner.plain();
    const size_t sliced = m_runner.lockstep().size();
    const bool is_due = plain.size() >= k_plain_pairs_to_plan && m_runner.is_settled() && !is_past_last_look(sliced) &&
                        (plain.size() >= k_plain_pairs_to_trust ? sliced < 3 * plain.size() : sliced < plain.size());
    if (!is_due || m_setbacks >= k_most_setbacks || !m_result.cases.empty() || m_has_other_cases ||
        !obstacle_to_lockstep(m_runner.workload()).empty() || memory_differs(plain) ||
        estimate(m_runner.advantages(plain).values).spread < 0.01)
      return std::nullopt;
    return plan_slices(plain, m_runner.lockstep());
  }

  // A total over different cases says nothing, so the geometric mean of the shared ones stands in for it.
  [[nodiscard]] Advantages overall_advantages() const {
    if (!m_has_other_cases) return m_runner.advantages(m_runner.plain());
    Advantages overall;
    for (const Pair& pair : m_runner.plain()) {
      Values each;
      for (const CaseResult& shared : m_result.cases)
        std::ranges::copy(advantages_of_case({pair}, shared.name, m_objective.goal).values, std::back_inserter(each));
      if (!each.empty()) overall.values.push_back(mean(each));
    }
    return overall;
  }

  // A decision stands until a later look makes another, as all the intervals hold together.
  void look_at(CaseResult& result, const Advantages& advantages, const char* method) const {
    // A coarse timer may repeat itself for a few runs.
    if (advantages.values.size() < k_pairs_to_first_look && all_equal(advantages.values) &&
        !m_baseline.exact.contains(result.name))
      return;
    const Difference difference = difference_in(advantages, m_objective.min_gain, confidence());
    const auto effect = effect_of(advantages, method, m_baseline, confidence());
    const bool is_narrower =
        effect && (!result.effect || effect->high - effect->low < result.effect->high - result.effect->low);
    if (difference == Difference::undecided && (result.difference != Difference::undecided || !is_narrower)) return;
    result = {result.name, difference, effect, typical(result, &Pair::incumbent), typical(result, &Pair::candidate)};
  }

  [[nodiscard]] double typical(const CaseResult& result, Sample Pair::*side) const {
    if (&result != &m_result.overall || !m_has_other_cases)
      return median(values_of(m_runner.plain(), side, result.name));
    Values logarithms;
    for (const CaseResult& shared : m_result.cases) logarithms.push_back(std::log(std::abs(typical(shared, side))));
    return std::exp(mean(logarithms));
  }

  void look_plainly() {
    look_at(m_result.overall, overall_advantages(), "plain");
    for (CaseResult& result : m_result.cases)
      look_at(result, advantages_of_case(m_runner.plain(), result.name, m_objective.goal), "plain");
  }

  // Lockstep counts only as far as the plain pairs bear it out. They can show a large effect themselves, and must.
  void look_in_lockstep() {
    constexpr double k_large = 0.12;
    const Pairs& plain = m_runner.plain();
    if (m_runner.lockstep().size() < k_pairs_to_first_look || plain.size() < k_plain_pairs_to_trust) return;
    if (memory_differs(plain) || lockstep_doubt(plain, m_runner.lockstep(), m_baseline.spread)) {
      ++m_setbacks;
      return;
    }
    const Advantages advantages = m_runner.advantages(m_runner.lockstep());
    const double centre = estimate(advantages.values).centre;
    const Estimate plainly = estimate(m_runner.advantages(plain).values);
    if (std::abs(centre) < k_large || (centre > 0 ? plainly.low() > 0 : plainly.high() < 0))
      look_at(m_result.overall, advantages, "lockstep");
  }

  PairedRunner& m_runner;
  const Objective& m_objective;
  const Baseline& m_baseline;
  Differences m_result;
  bool m_has_other_cases = false;
  int m_setbacks = 0;
};

}  // namespace

tl::expected<Differences, FailedRun> test_for_differences(PairedRunner& runner, double most_seconds) {
  return DifferenceTest(runner).run(most_seconds);
}

}  // namespace arbor
