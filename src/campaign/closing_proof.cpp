#include "campaign/closing_proof.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "campaign/proof_claims.h"
#include "campaign/stability.h"
#include "stats/limits.h"
#include "stats/sequential.h"
#include "store/traits.h"

namespace arbor {
namespace {

double affordable_pairs(const Cost& left, const Baseline& baseline) {
  return std::min(left.runs / baseline.pair_runs(), (left.seconds - 0.2) / (1.05 * baseline.pair_seconds())) -
         1;  // one is the warm-up
}

// After a proof that fell short, by what that one showed.
int wanted_pairs(CampaignState& state) {
  const int usual = headline_pairs(provisional_advantage(state.tree()), state.spec().budget, state.baseline());
  const auto& last = state.header().proof;
  if (!last || last->node != state.tree().best().id || !last->effect || last->effect->advantage <= 0) return usual;
  return std::max(usual, std::min(pairs_to_prove(last->effect->advantage, last->effect->spread), 5000));
}

class Prover {
 public:
  explicit Prover(Campaign& campaign)
      : m_campaign(campaign),
        m_state(campaign.state()),
        m_spec(campaign.spec()),
        m_baseline(m_state.baseline()),
        m_budget(m_state.budget()),
        m_tree(campaign.tree()) {}

  // Each round but the last ends by withdrawing a keep, or by excusing a failure.
  Proof run() {
    while (true) {
      enforce_constraints(m_campaign);
      weigh_keeps();
      if (m_tree.keeps().empty()) return {.node = m_tree.best().id};
      const Evaluation headline = measure_headline();
      Proof proof = proof_from(headline);
      const auto failed = std::ranges::find_if(
          proof.claims, [](const Claim& claim) { return claim.holds == false && claim.name != ClaimName::faster; });
      if (fails_from_clean(headline)) {
        take_out(m_campaign, first_to_fail_from_clean(), "built from clean, " + headline.verdict.detail);
      } else if (headline.has_failed()) {
        stabilise(m_campaign, *headline.failed);
      } else if (failed != proof.claims.end() && proof.broken_limits.empty()) {
        take_out(m_campaign, keep_behind(*failed, m_spec.objective.goal, m_tree),
                 "in the closing proof " + describe(*failed));
      } else if (m_tree.keeps().size() == 1 && proof.effect && proof.effect->pairs > 2 && is_too_small(*proof.effect) &&
                 m_baseline.broken_limits.empty()) {
        m_campaign.withdraw({m_tree.keeps()[0].node}, m_campaign.original(),
                            "in the closing proof it gave " + describe(*proof.effect));
      } else {
        return proof;
      }
    }
  }

 private:
  [[nodiscard]] double min_gain() const { return m_spec.objective.min_gain; }

  // Whether the evidence shows less than min_gain. Doubt is in a keep's favour: it has passed its evaluation.
  [[nodiscard]] bool is_too_small(const Effect& effect) const {
    const double high = !effect.is_difference ? std::log1p(effect.high)
                        : effect.value == 0   ? effect.high
                                              : effect.high * effect.advantage / effect.value;
    return high < std::log1p(min_gain()) - 1e-12 || high <= 0;
  }

  // Pairs that were paid for before a kill are taken up again. They are stored under `label`.
  Evaluation evaluate_best(EvalRequest request, const std::string& label) {
    const NodeId best = m_tree.best().id;
    request.candidate = m_campaign.best();
    std::ranges::copy(m_state.store().pairs(best, label), std::back_inserter(request.earlier));
    return m_campaign.executor().evaluator().evaluate(
        request, [&](const Pair& pair) { m_state.store().save(best, label, pair); });
  }

  // The headline's proof comes first: the shares get what it does not need, and at least a quarter.
  void allow_one_of(size_t comparisons) {
    const Cost left = m_budget.left();
    const double runs = std::min(
        m_baseline.pair_runs() * (least_headline_pairs(provisional_advantage(m_tree), m_spec.budget, m_baseline) + 1.0),
        0.75 * left.runs);
    const double building = std::min(1.2 * m_budget.rebuild_seconds(), left.seconds);
    const double expected =
        building + std::min(1.15 * runs * m_baseline.run_seconds + 0.3, 0.75 * (left.seconds - building));
    // The machine may have got slower since the baseline, and a share is worth little beside the proof.
    // It is set aside once, or each share would take a part of what the one before it has left.
    const double seconds = std::max(expected, std::min(3 * expected + 5, 0.6 * m_seconds_at_start));
    const double share = std::min(1.0, 1.5 / static_cast<double>(comparisons));
    const double affordable = std::floor(std::max(share * (left.runs - runs), std::min(6.0, left.runs - 6)));
    m_budget.allow({{affordable, share * (left.seconds - seconds)}, {affordable, left.seconds - seconds}});
  }

  // The best version against what `withdrawal` would leave, which is made if the difference is less than min_gain.
  // A mere part of a keep must also show no gain at all, as several small parts may be what made it worth keeping.
  Share weigh(const Withdrawal& withdrawal) {
    constexpr const char* k_unmeasured = "not measured, for lack of budget";
    constexpr const char* k_needed = "the other changes do not work without it";
    const NodeId keep = withdrawal.keep;
    if (!m_budget.affords(6, 6 * m_baseline.run_seconds, true)) return {keep, {}, k_unmeasured};
    const auto rest = m_campaign.with_only(keeps_after(m_tree.keeps(), withdrawal));
    if (!rest) return {keep, {}, k_needed};
    if (*rest == m_campaign.best()) return {keep, {}, "it only undoes an earlier change"};
    if (users_objection(*rest, m_tree, m_spec)) return {keep, {}, "a constraint is broken without it"};

    const Evaluation share =
        evaluate_best({.purpose = Purpose::share, .incumbent = *rest},
                      fmt::format("{} #{} {}", withdrawal.restores ? "before" : "without", keep,
                                  describe(traits_of(withdrawal.remainder.knobs, withdrawal.remainder.settings))));
    const auto& effect = share.verdict.effect;
    if (!effect) return {keep, {}, share.has_failed() ? k_needed : k_unmeasured};
    if (!broken_limits(mirrored(share.plain_pairs()), m_spec.objective, m_baseline, Doubt::counts_against, false)
             .empty())
      return {keep, effect, "a limit is broken without it"};
    const bool may_go = withdrawal.remainder.empty() || effect->low <= 0;
    if (may_go && share.verdict.reason != Reason::inconclusive && is_too_small(*effect))
      m_campaign.withdraw(withdrawal, *rest, "in the closing proof it gave " + describe(*effect));
    return {keep, effect};
  }

  void weigh_keeps() {
    // Latest first. A keep that replaced another must first be worth more than that one, which may thus come back.
    for (NodeId done = m_tree.next_id(); true;) {
      const auto later = std::ranges::lower_bound(m_tree.keeps(), done, {}, &Keep::node);
      const auto remaining = static_cast<size_t>(later - m_tree.keeps().begin());
      if (remaining == 0) break;
      const NodeId best = m_tree.best().id;
      done = std::prev(later)->node;
      m_state.set_activity(fmt::format("closing proof: without #{}", done));
      if (!std::prev(later)->replaced.empty()) {
        allow_one_of(2 * remaining + 1);
        weigh({.keep = done, .restores = true});
      }
      allow_one_of(remaining);
      if (m_tree.best().id == best && m_tree.keeps().size() > 1) m_shares[done] = weigh({done});
    }
    drop_idle_parts();
  }

  // Knobs that were kept together may include one that does nothing, and so may steps that only a screen has picked.
  // With noise, showing that takes runs to spare.
  void drop_idle_parts() {
    const Baseline& baseline = m_baseline;
    const double needed = wanted_pairs(m_state) + 10.0 * static_cast<double>(m_tree.best().candidate.knobs.size());
    if (baseline.spread > 0 &&
        (baseline.spread > 4 * min_gain() || affordable_pairs(m_budget.left(), baseline) < needed))
      return;
    for (Keep keep : std::vector(m_tree.keeps())) {
      const auto try_without = [&](auto Change::*parts) {
        const Change whole = keep.change;
        for (const auto& [name, value] : whole.*parts) {
          Change remainder = keep.change;
          (remainder.*parts).erase(name);
          if (remainder.empty()) break;
          const NodeId before = m_tree.best().id;
          allow_one_of(1);
          weigh({keep.node, remainder});
          if (m_tree.best().id != before) keep.change = remainder;
        }
      };
      try_without(&Change::knobs);
      if (baseline.has_dear_starts() && m_tree.at(keep.node).action.origin == Origin::bundle)
        try_without(&Change::settings);
    }
  }

  static bool fails_from_clean(const Evaluation& headline) {
    return headline.has_failed() && headline.failed->step != FailedRun::Step::run;
  }

  Evaluation measure_headline() {
    m_state.set_activity("closing proof: a clean build of the best version against the original");
    m_budget.allow_all_but({});
    // Keeps of release 0.1.0 have faced none of the claims, and now do so together.
    const bool was_examined = std::ranges::none_of(
        m_tree.keeps(), [&](const Keep& keep) { return m_tree.at(keep.node).verdict->claims.empty(); });
    const EvalRequest request{.purpose = Purpose::proof,
                              .incumbent = m_campaign.original(),
                              .pairs = wanted_pairs(m_state),
                              .claims = was_examined ? claims_before_proof(m_tree) : Claims()};
    const auto& last = m_state.header().proof;  // a second proof shares no pair with the first
    const std::string label = fmt::format(
        "proof after {} pairs", last && last->node == m_tree.best().id && last->effect ? last->effect->pairs : 0);
    const Evaluation headline = evaluate_best(request, label);
    return fails_from_clean(headline) ? evaluate_best(request, label) : headline;  // once may be the machine's fault
  }

  NodeId first_to_fail_from_clean() {
    const auto failure_of = [&](Candidate version) {
      version.from_clean = true;
      return m_campaign.executor()
          .evaluator()
          .evaluate({.purpose = Purpose::check, .incumbent = m_campaign.original(), .candidate = version})
          .failed;
    };
    if (const auto failed = failure_of(m_campaign.original())) throw_baseline_failure(failed->failure);
    const std::vector<Keep> keeps = m_tree.keeps();
    auto culprit = keeps.begin();
    for (; culprit + 1 != keeps.end(); ++culprit) {
      const auto first_ones = m_campaign.with_only({keeps.begin(), culprit + 1});
      if (first_ones && failure_of(*first_ones)) break;
    }
    return culprit->node;
  }

  Proof proof_from(const Evaluation& headline) {
    const Verdict& verdict = headline.verdict;
    Proof proof{
        .node = m_tree.best().id,
        .effect = verdict.effect,
        .before = verdict.incumbent_metrics,
        .after = verdict.metrics,
        .broken_limits = broken_limits(headline.plain_pairs(), m_spec.objective, m_baseline, Doubt::counts_for, true),
        .frontier = verdict.frontier,
        .claims = verdict.effect ? verdict.claims : claims_before_proof(m_tree)};
    if (headline.failed && headline.failed->step != FailedRun::Step::run)
      record(proof.claims, {ClaimName::reproduces, {}, "the budget left no room to build it from clean"});
    proof.proven = proof.effect && proof.effect->low > 0 && proof.broken_limits.empty();
    if (!proof.proven) proof.note = explain(proof);
    for (const Keep& keep : m_tree.keeps())
      proof.shares.push_back(m_tree.keeps().size() == 1
                                 ? Share{keep.node, proof.effect}
                                 : m_shares.try_emplace(keep.node, Share{keep.node}).first->second);
    return proof;
  }

  [[nodiscard]] std::string explain(const Proof& proof) const {
    if (!proof.broken_limits.empty()) return "On fresh runs it breaks a limit: " + join(proof.broken_limits, "; ");
    const double advantage =
        proof.effect && proof.effect->pairs > 5 ? proof.effect->advantage : provisional_advantage(m_tree);
    if (advantage <= 0) {
      return m_baseline.broken_limits.empty()
                 ? "The fresh runs show no gain, so more of them are unlikely to prove one"
                 : "It meets the limits that the original breaks, at a cost in the objective";
    }
    const int runs =
        m_baseline.pair_runs() *
        (1 + pairs_to_prove(advantage, std::max(m_baseline.spread, proof.effect ? proof.effect->spread : 0)));
    return fmt::format("{}. A proof would take about {} ({}); raise the budget and run again",
                       proof.effect ? "The interval includes zero" : "The budget left no room for the closing proof",
                       count_of(runs, "run"),
                       format_duration(runs * m_baseline.run_seconds + m_budget.rebuild_seconds()));
  }

  Campaign& m_campaign;
  CampaignState& m_state;
  const Spec& m_spec;
  const Baseline& m_baseline;
  Budget& m_budget;
  const Tree& m_tree;
  double m_seconds_at_start = m_budget.left().seconds;
  std::map<NodeId, Share> m_shares;
};

}  // namespace

void prove(Campaign& campaign) {
  CampaignState& state = campaign.state();
  state.header().proof = Prover(campaign).run();
  state.save();
  // The pairs were counted for the baseline's noise. Far more of it says nothing of the gain, so it earns one larger
  // proof.
  const auto& effect = state.header().proof->effect;
  if (!effect || effect->spread <= 2 * state.baseline().spread || !needs_proof(campaign)) return;
  state.header().proof = Prover(campaign).run();
  state.save();
}

bool needs_proof(Campaign& campaign) {
  CampaignState& state = campaign.state();
  const auto& proof = state.header().proof;
  if (!proof || proof->node != state.tree().best().id) return true;
  // One from release 0.1.0 has no claims.
  if (proof->claims.empty() && !state.tree().keeps().empty())
    return affordable_pairs(state.budget().left(), state.baseline()) >= wanted_pairs(state);
  if (proof->proven || state.tree().keeps().empty()) return false;
  // Repeating a proof until it passes would prove anything, so only a clearly larger one may replace it.
  const double pairs = std::min<double>(affordable_pairs(state.budget().left(), state.baseline()), wanted_pairs(state));
  return pairs >= (proof->effect ? 1.5 * proof->effect->pairs : 2);
}

}  // namespace arbor
