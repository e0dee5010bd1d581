#include "measure/gain_test.h"

#include <algorithm>
#include <cmath>

#include "measure/lockstep.h"

namespace arbor {
namespace {

constexpr size_t k_first_plain_pairs = 3;  // they show a clear loser, and whether lockstep applies
constexpr size_t k_least_plain_pairs = 5;  // to check a lockstep keep against
constexpr size_t k_most_plain_pairs = 8;   // where that check stays unclear
constexpr int k_usual_lockstep_pairs = 40;
constexpr double k_large_gain = 0.12;
constexpr double k_evidence_to_agree = 30;

class GainTest {
 public:
  GainTest(PairedRunner& runner, const Rule& rule, const std::function<bool()>& enough)
      : m_workload(runner.workload()), m_runner(runner), m_rule(rule), m_enough(enough) {}

  tl::expected<Comparison, FailedRun> run(bool may_lockstep) {
    may_lockstep = may_lockstep && obstacle_to_lockstep(m_workload).empty();
    Decision decision = Decision::more;
    while ((decision = decide_plainly()) == Decision::more || !m_runner.is_settled()) {
      if (may_lockstep && lockstep_would_help()) {
        may_lockstep = false;
        decision = decide_in_lockstep();
        if (decision != Decision::more) return result(decision, true);
      } else if (!add_plain()) {
        break;
      }
    }
    if (m_failed) return tl::unexpected(*m_failed);
    // A disagreement that more plain pairs have not dissolved is bias, and the next candidate may share it.
    if (m_runner.lockstep().size() > 3 && m_runner.plain().size() > k_most_plain_pairs &&
        ratios_disagree(m_runner.plain(), m_runner.lockstep())) {
      m_contradicts_lockstep = true;
      m_notes.emplace_back("lockstep is off for the rest of this campaign, as plain runs contradicted it");
    }
    return result(m_runner.is_settled() ? decision : Decision::more, false);
  }

 private:
  [[nodiscard]] Estimate seen(const Pairs& pairs) const { return estimate(m_runner.advantages(pairs).values); }
  [[nodiscard]] Decision decide_plainly() const {
    return is_early_loser() ? Decision::loss : decide(m_runner.advantages(m_runner.plain()).values, m_rule);
  }

  // The warm-up is no evidence for a keep, but it can help to show a loser that spikes have hidden.
  [[nodiscard]] bool is_early_loser() const {
    if (m_runner.plain().size() != k_first_plain_pairs || seen(m_runner.plain()).centre >= 0) return false;
    Pairs pairs = m_runner.plain();
    pairs.insert(pairs.end(), m_runner.warm_ups().begin(), m_runner.warm_ups().end());
    const Objective& objective = m_workload.spec().objective;
    const auto merits = [&](Sample Pair::*side) {
      Values values = values_of(pairs, side, objective.metric);
      for (double& value : values) value = objective.goal == Goal::max ? std::log(value) : -std::log(value);
      return values;
    };
    return !m_runner.advantages(pairs).is_difference &&
           trails_when_undisturbed(merits(&Pair::incumbent), merits(&Pair::candidate));
  }

  [[nodiscard]] bool affords_pair() const {
    const Estimate best_view = seen(m_runner.lockstep().size() > 1 ? m_runner.lockstep() : m_runner.plain());
    return m_runner.affords_pair(best_view.low(0.6) > m_rule.min_gain);
  }

  bool add_plain() {
    m_stopped = m_stopped || !affords_pair() || (m_failed = m_runner.add_plain()).has_value();
    if (m_stopped) return false;
    m_stopped = m_enough();
    return !m_stopped;
  }

  // Not where the plain runs are calm, or the gain so large, that the least number of pairs will decide anyway.
  [[nodiscard]] bool lockstep_would_help() const {
    if (m_runner.plain().size() < k_first_plain_pairs) return false;
    const Estimate plain = seen(m_runner.plain());
    const double spread = std::max(plain.spread, 0.7 * m_rule.usual_spread);
    const bool overdue = static_cast<int>(m_runner.plain().size()) > m_rule.min_pairs;
    return spread > 0.01 && (overdue || std::abs(plain.centre) < 2.5 * spread) && plan_slices(m_runner.plain(), {});
  }

  Decision fall_back(const std::string& reason) {
    m_notes.push_back("plain runs decided, as lockstep could not be trusted: " + reason);
    return Decision::more;
  }

  // On some machines lockstep is noisy too. A likely gain then gets as many pairs as plain runs would give it.
  [[nodiscard]] Rule lockstep_rule() const {
    const int most = m_rule.max_pairs - static_cast<int>(k_most_plain_pairs);
    const bool is_likely = m_runner.lockstep().size() > 1 && seen(m_runner.lockstep()).low(0.6) > m_rule.min_gain;
    return {.min_gain = m_rule.min_gain,
            .min_pairs = m_rule.min_pairs - static_cast<int>(k_least_plain_pairs),
            .max_pairs = is_likely ? most : std::min(most, k_usual_lockstep_pairs),
            .usual_spread = m_rule.usual_spread / 6};
  }

  // `more` leaves the decision to plain runs.
  Decision decide_in_lockstep() {
    Decision decision = Decision::more;
    while (decision == Decision::more) {
      // Plain pairs are mixed in, so that the machine's slow spells fall on both kinds.
      if (m_runner.lockstep().size() % 3 == 2 && m_runner.plain().size() < k_least_plain_pairs && !add_plain())
        return Decision::more;
      const auto slices = plan_slices(m_runner.plain(), m_runner.lockstep());
      if (!slices) return fall_back("one side is idle for part of its run");
      if (!affords_pair()) return Decision::more;
      if (const auto reason = m_runner.add_lockstep(*slices)) return fall_back(*reason);
      decision = decide(m_runner.advantages(m_runner.lockstep()).values, lockstep_rule());
    }
    if (decision == Decision::gain ? !confirm_gain() : !recheck_loser()) return Decision::more;
    if (const auto doubt = lockstep_doubt(m_runner.plain(), m_runner.lockstep(), m_rule.usual_spread))
      return fall_back(*doubt);
    return decision;
  }

  // Plain pairs need not prove the gain, but must show it as far as they can.
  bool confirm_gain() {
    while (m_runner.plain().size() < k_least_plain_pairs ||
           (m_runner.plain().size() < k_most_plain_pairs && seen(m_runner.plain()).centre < m_rule.min_gain)) {
      if (!add_plain()) return false;
    }
    // The biases that no other guard can see are all large, and a large gain is one that plain runs can show too.
    const bool is_large = seen(m_runner.lockstep()).centre > k_large_gain;
    while (is_large && evidence_of_gain(m_runner.advantages(m_runner.plain()).values) < k_evidence_to_agree) {
      if (decide_plainly() != Decision::more || !add_plain()) return false;
    }
    const Estimate plain = seen(m_runner.plain());
    const bool could_see_it = seen(m_runner.lockstep()).centre > 2 * plain.error;
    if (plain.high() >= m_rule.min_gain && (plain.centre > 0 || !could_see_it)) return true;
    fall_back("plain runs did not show its gain");
    return false;
  }

  bool recheck_loser() {
    while (memory_differs(m_runner.plain()) && m_runner.plain().size() < k_most_plain_pairs &&
           decide_plainly() == Decision::more) {
      if (!add_plain()) return false;
    }
    if (!memory_differs(m_runner.plain()) || seen(m_runner.plain()).low(0.8) < m_rule.min_gain) return true;
    fall_back("the sides use memory differently, and plain runs showed a gain");
    return false;
  }

  Comparison result(Decision decision, bool by_lockstep) {
    const auto plain = effect_of(m_runner.advantages(m_runner.plain()), "plain", m_workload.baseline());
    if (!by_lockstep) return {decision, plain, m_notes, m_contradicts_lockstep};
    if (plain) m_notes.push_back(count_of(plain->pairs, "plain pair") + " agree: " + describe(*plain));
    return {decision, effect_of(m_runner.advantages(m_runner.lockstep()), "lockstep", m_workload.baseline()), m_notes};
  }

  Workload& m_workload;
  PairedRunner& m_runner;
  const Rule& m_rule;
  const std::function<bool()>& m_enough;
  std::optional<FailedRun> m_failed;
  Strings m_notes;
  bool m_stopped = false;
  bool m_contradicts_lockstep = false;
};

}  // namespace

Rule rule_for(const Spec& spec, const Baseline& baseline, double most_seconds) {
  const int runs = baseline.runs_per_start;
  Rule rule{.min_gain = std::log1p(spec.objective.min_gain), .usual_spread = baseline.spread};
  // With the warm-up, the usual least is 12 clean runs. An exact metric whose runs take minutes gets 4.
  if (baseline.run_seconds > 60 && baseline.spread == 0) rule.min_pairs = 3;
  rule.has_dear_pairs = runs > 1;
  if (baseline.pair_seconds() >= 2 && !spec.workload.stays_up) rule.obvious_pairs = 4;
  if (baseline.has_dear_starts()) rule.obvious_pairs = 2;
  if (spec.workload.stays_up) rule.min_pairs = 12 / runs;  // it has no warm-up pair
  if (const auto pairs = pairs_if_scarce(spec.budget, baseline)) {
    rule.min_pairs = rule.obvious_pairs = *pairs;
    rule.has_dear_pairs = true;
  }
  rule.max_pairs = static_cast<int>(std::clamp(most_seconds / baseline.pair_seconds(), 24.0 / runs, 200.0));
  return rule;
}

tl::expected<Comparison, FailedRun> test_for_gain(PairedRunner& runner, const Rule& rule, bool may_lockstep,
                                                  const std::function<bool()>& enough) {
  return GainTest(runner, rule, enough).run(may_lockstep);
}

}  // namespace arbor
