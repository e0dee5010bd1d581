#include "campaign/closing_proof.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "campaign/proof_claims.h"
#include "campaign/stability.h"
#include "measure/calibrate.h"
#include "stats/limits.h"
#include "workload/server/sweep.h"

namespace arbor {
namespace {

double affordable_pairs(const Amount& left, const Baseline& baseline) {
  return std::min(left.runs / baseline.pair_runs(), (left.seconds - 0.2) / (1.05 * baseline.pair_seconds())) -
         1;  // one is the warm-up
}

// After a proof that fell short, by what that one showed.
int wanted_pairs(const Rig& rig, CampaignState& state) {
  const int usual = headline_pairs(provisional_advantage(state.tree()), rig.spec.budget, rig.baseline);
  const auto& last = state.header().proof;
  if (!last || last->node != state.tree().best().id || !last->effect || last->effect->advantage <= 0) return usual;
  return std::max(usual, std::min(pairs_to_prove(last->effect->advantage, last->effect->spread), 5000));
}

class Prover {
 public:
  Prover(Campaign& bench, CampaignState& state)
      : m_bench(bench), m_state(state), m_rig(bench.rig()), m_tree(state.tree()) {}

  Proof run() {
    while (true) {
      enforce_constraints(m_bench);
      weigh_keeps();
      Proof proof{.node = m_tree.best().id};
      const auto clean = m_tree.keeps().empty() ? std::nullopt : build_from_clean(proof);
      if (m_tree.best().id != proof.node) continue;
      const auto halt = clean ? measure_headline(proof, *clean) : std::nullopt;
      const auto failed = std::ranges::find_if(
          proof.claims, [](const Claim& claim) { return claim.holds == false && claim.name != ClaimName::faster; });
      if (halt && halt->failure.reason != Reason::out_of_budget) {
        stabilise(m_bench, *halt);
      } else if (failed != proof.claims.end() && proof.broken_limits.empty()) {
        take_out(m_bench, keep_behind(*failed, proof, m_rig, m_tree), "in the closing proof " + describe(*failed));
      } else if (m_tree.keeps().size() == 1 && proof.effect && proof.effect->pairs > 2 && is_too_small(*proof.effect) &&
                 m_rig.baseline.broken_limits.empty()) {
        m_bench.withdraw({m_tree.keeps()[0].node}, m_bench.original(),
                         "in the closing proof it gave " + describe(*proof.effect));
      } else {
        for (const Keep& keep : m_tree.keeps()) {
          proof.shares.push_back(m_tree.keeps().size() == 1
                                     ? Share{keep.node, proof.effect}
                                     : m_shares.try_emplace(keep.node, Share{keep.node}).first->second);
        }
        return proof;
      }
    }
  }

 private:
  [[nodiscard]] double min_gain() const { return m_rig.spec.objective.min_gain; }

  // Whether the evidence shows less than min_gain. Doubt is in a keep's favour: it has passed the gate.
  [[nodiscard]] bool is_too_small(const Effect& effect) const {
    const double high = !effect.is_difference ? std::log1p(effect.high)
                        : effect.value == 0   ? effect.high
                                              : effect.high * effect.advantage / effect.value;
    return high < std::log1p(min_gain()) - 1e-12 || high <= 0;
  }

  // Pairs that were paid for before a kill are taken up again.
  [[nodiscard]] Notebook notebook(const std::string& purpose) const {
    const NodeId best = m_tree.best().id;
    return {[this, best, purpose](const Pair& pair) { m_state.store().save(best, purpose, pair); },
            m_state.store().pairs(best, purpose)};
  }

  // The headline's proof comes first: the shares get what it does not need, and at least a quarter.
  void allow_one_of(size_t comparisons) {
    const Amount left = m_state.left();
    const double runs = std::min(
        m_rig.baseline.pair_runs() * (least_headline_pairs(provisional_advantage(m_tree), m_rig.baseline) + 1.0),
        0.75 * left.runs);
    const double building = std::min(1.2 * clean_build_seconds(m_tree, m_rig.baseline), left.seconds);
    const double seconds =
        building + std::min(1.15 * runs * m_rig.baseline.run_seconds + 0.3, 0.75 * (left.seconds - building));
    const double share = std::min(1.0, 1.5 / static_cast<double>(comparisons));
    const double affordable = std::min(std::max(share * (left.runs - runs), std::min(6.0, left.runs - 6)), 1e15);
    const Meter& meter = m_rig.meter;
    m_rig.meter.allow({meter.runs() + static_cast<int64_t>(affordable), meter.now() + share * (left.seconds - seconds)},
                      {meter.runs() + static_cast<int64_t>(affordable), meter.now() + left.seconds - seconds});
  }

  // The best version against what `withdrawal` would leave, which is made if the difference is less than min_gain.
  // A mere part of a keep must also show no gain at all, as several small parts may be what made it worth keeping.
  Share weigh(const Withdrawal& withdrawal) {
    const NodeId keep = withdrawal.keep;
    if (!m_rig.meter.affords(6, 6 * m_rig.baseline.run_seconds, true))
      return {keep, {}, "not measured, for lack of budget"};
    const auto rest = m_bench.build_with(keeps_after(m_tree.keeps(), withdrawal));
    if (rest && rest->candidate == m_bench.best().candidate) return {keep, {}, "it only undoes an earlier change"};
    if (rest && users_objection(rest->candidate, m_tree, m_rig.spec))
      return {keep, {}, "a constraint is broken without it"};
    const auto failure = rest ? m_rig.lab.check(*rest, m_rig.lab.draw_seed()) : rest.error();
    const auto unmeasured = [&](const Failure& why) {
      return Share{keep,
                   {},
                   why.reason == Reason::out_of_budget ? "not measured, for lack of budget"
                                                       : "the other changes do not work without it"};
    };
    if (failure) return unmeasured(*failure);

    PairedRunner runner(m_rig, *rest, m_bench.best(),
                        notebook(fmt::format("{} #{} {}", withdrawal.restores ? "before" : "without", keep,
                                             describe(withdrawal.remainder.knobs))));
    Rule rule = rule_for(m_rig, 0);

    rule.min_pairs = 2;
    const auto halt = runner.warm_up();
    const auto is_clear = [&] {
      return runner.plain().size() >= 4 &&
             estimate(runner.advantages(runner.plain()).values).low(0.99) > 2 * rule.min_gain + 0.02;
    };
    const auto comparison = halt ? tl::unexpected(*halt) : compare(m_rig, runner, rule, is_clear);
    if (!comparison) return unmeasured(comparison.error().failure);
    if (!comparison->effect) return unmeasured({Reason::out_of_budget});

    if (!broken_limits(mirrored(runner.plain()), m_rig.spec.objective, m_rig.baseline, Doubt::counts_against, false)
             .empty()) {
      return {keep, comparison->effect, "a limit is broken without it"};
    }
    // Lockstep that the budget cut short has not been checked against plain runs, and so `more` is no evidence.
    const bool may_go = withdrawal.remainder.empty() || comparison->effect->low <= 0;
    if (may_go && comparison->decision != Decision::more && is_too_small(*comparison->effect)) {
      m_bench.withdraw(withdrawal, *rest, "in the closing proof it gave " + describe(*comparison->effect));
    }
    return {keep, comparison->effect};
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
    drop_passengers();
  }

  // Knobs that were kept together may include one that does nothing. With noise, showing that takes runs to spare.
  void drop_passengers() {
    const Baseline& baseline = m_rig.baseline;
    const double needed =
        wanted_pairs(m_rig, m_state) + 10.0 * static_cast<double>(m_tree.best().candidate.knobs.size());
    if (baseline.spread > 0 &&
        (baseline.spread > 4 * min_gain() || affordable_pairs(m_state.left(), baseline) < needed))
      return;
    for (Keep keep : std::vector(m_tree.keeps())) {
      for (const auto& [name, value] : KnobValues(keep.change.knobs)) {
        Change remainder = keep.change;
        remainder.knobs.erase(name);
        if (remainder.empty()) break;
        const NodeId before = m_tree.best().id;
        allow_one_of(1);
        weigh({keep.node, remainder});
        if (m_tree.best().id != before) keep.change = remainder;
      }
    }
  }

  // Nothing if the budget has no room for it, or if a keep has been withdrawn for failing so.
  std::optional<Version> build_from_clean(Proof& proof) {
    m_state.set_activity("closing proof: building the best version from clean");
    m_state.allow_all_but({});
    auto clean = reproduce(m_rig, m_bench.best());
    if (!clean && clean.error().reason != Reason::out_of_budget) clean = reproduce(m_rig, m_bench.best());
    if (clean) return *clean;
    if (clean.error().reason == Reason::out_of_budget) {
      proof.claims = claims_before_proof(m_tree);
      record(proof.claims, {ClaimName::reproduces, {}, "the budget left no room to build it from clean"});
      proof.note = explain(proof);
      return std::nullopt;
    }
    if (const auto original = reproduce(m_rig, m_bench.original()); !original) throw_baseline_failure(original.error());
    const std::vector<Keep> keeps = m_tree.keeps();
    auto culprit = keeps.begin();
    for (; culprit + 1 != keeps.end(); ++culprit) {
      const auto first_ones = m_bench.build_with({keeps.begin(), culprit + 1});
      if (first_ones && !reproduce(m_rig, *first_ones)) break;
    }
    take_out(m_bench, culprit->node, "built from clean, " + clean.error().detail);
    return std::nullopt;
  }

  // The number of pairs is fixed beforehand, so that the interval means what it says.
  std::optional<FailedRun> measure_headline(Proof& proof, const Version& clean) {
    const double start = m_rig.meter.now();
    m_state.set_activity("closing proof: the best version against the original");
    m_state.allow_all_but({});
    const Baseline& baseline = m_rig.baseline;
    const auto& last = m_state.header().proof;  // a second proof shares no pair with the first
    const auto pairs = static_cast<size_t>(wanted_pairs(m_rig, m_state));
    PairedRunner runner(
        m_rig, m_bench.original(), clean,
        notebook(fmt::format("proof after {} pairs",
                             last && last->node == proof.node && last->effect ? last->effect->pairs : 0)));
    std::optional<FailedRun> halt = m_rig.meter.affords(6, 6 * baseline.run_seconds) ? runner.warm_up() : std::nullopt;
    // A server's sweep follows, and needs about a pair for each of its points.
    const auto points = static_cast<int64_t>(m_rig.spec.serve ? m_rig.spec.load.sweep.size() : 0);
    const auto spares_sweep = [&] {
      const int64_t runs = 2 * points + baseline.pair_runs();
      return points == 0 || runner.plain().size() < 4 ||
             m_rig.meter.affords(runs, static_cast<double>(runs) * baseline.run_seconds);
    };
    while (!halt && runner.plain().size() < pairs && runner.affords_pair() && spares_sweep()) halt = runner.add_plain();

    if (halt) halt->by_original = halt->side == Side::incumbent;
    proof.effect = effect_of(runner.advantages(runner.plain()), "plain", baseline);
    proof.before = medians_of(runner.plain(), &Pair::incumbent);
    proof.after = medians_of(runner.plain(), &Pair::candidate);
    proof.broken_limits = broken_limits(runner.plain(), m_rig.spec.objective, baseline, Doubt::counts_for, true);
    proof.proven = proof.effect && proof.effect->low > 0 && proof.broken_limits.empty();
    if (!proof.proven) proof.note = explain(proof);
    if (m_rig.spec.serve && !halt && proof.effect)
      proof.frontier = sweep(m_rig, m_bench.original(), clean, runner.plain()).frontier;
    proof.claims = halt || !proof.effect ? claims_before_proof(m_tree)
                                         : claims_of_proof(m_rig, m_tree, runner, proof, m_rig.meter.now() - start);
    return halt;
  }

  [[nodiscard]] std::string explain(const Proof& proof) const {
    if (!proof.broken_limits.empty()) return "On fresh runs it breaks a limit: " + join(proof.broken_limits, "; ");
    const double advantage =
        proof.effect && proof.effect->pairs > 5 ? proof.effect->advantage : provisional_advantage(m_tree);
    if (advantage <= 0) {
      return m_rig.baseline.broken_limits.empty()
                 ? "The fresh runs show no gain, so more of them are unlikely to prove one"
                 : "It meets the limits that the original breaks, at a cost in the objective";
    }
    const int runs =
        m_rig.baseline.pair_runs() *
        (1 + pairs_to_prove(advantage, std::max(m_rig.baseline.spread, proof.effect ? proof.effect->spread : 0)));
    return fmt::format(
        "{}. A proof would take about {} ({}); raise the budget and run again",
        proof.effect ? "The interval includes zero" : "The budget left no room for the closing proof",
        count_of(runs, "run"),
        format_duration(runs * m_rig.baseline.run_seconds + clean_build_seconds(m_tree, m_rig.baseline)));
  }

  Campaign& m_bench;
  CampaignState& m_state;
  const Rig& m_rig;
  const Tree& m_tree;
  std::map<NodeId, Share> m_shares;
};

}  // namespace

void prove(Campaign& bench, CampaignState& state) {
  state.header().proof = Prover(bench, state).run();
  state.save();
}

bool needs_proof(const Campaign& bench, CampaignState& state) {
  const auto& proof = state.header().proof;
  if (!proof || proof->node != state.tree().best().id) return true;
  // One from release 0.1.0 has no claims.
  if (proof->claims.empty() && !state.tree().keeps().empty())
    return affordable_pairs(state.left(), bench.rig().baseline) >= wanted_pairs(bench.rig(), state);
  if (proof->proven || state.tree().keeps().empty()) return false;
  // Repeating a proof until it passes would prove anything, so only a clearly larger one may replace it.
  const Rig& rig = bench.rig();
  const double pairs = std::min<double>(affordable_pairs(state.left(), rig.baseline), wanted_pairs(rig, state));
  return pairs >= (proof->effect ? 1.5 * proof->effect->pairs : 2);
}

}  // namespace arbor
