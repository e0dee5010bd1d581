#include "campaign.h"

#include <algorithm>

#include "knowledge/recall.h"
#include "measure/calibrate.h"
#include "propose/agent/balance.h"
#include "propose/orchestrator.h"
#include "state/budget.h"

namespace arbor {
namespace {

constexpr size_t k_seats = 3;
constexpr double k_least_share = 0.02;  // of a hot spot that a plan looks at

// As in a real campaign, a change that a specialist has finished goes first, and the rules have the gate meanwhile.
class Campaign {
 public:
  Campaign(SimulatedStack& stack, const Variant& variant, double hours)
      : m_stack(stack), m_variant(variant), m_bench(SimulatedStack::k_objective_and_knobs) {
    m_bench.spec.budget.seconds = 3600 * hours;
    m_bench.spec.search.exploration = variant.exploration;
    m_bench.lab.program = [&](const FakeLab::Occasion& occasion) { return m_stack.run(occasion.candidate); };
    m_bench.calibrate();
    m_bench.baseline.same_output = true;
    m_bench.spec.objective.outer_clock = variant.has_critic;
    m_bench.meter.allow({.until = m_bench.spec.budget.seconds});
    m_orchestrator.emplace(m_bench.spec, m_bench.baseline, m_tree, m_causes, m_shared_causes,
                           PlaybookSpecialist(m_bench.spec, m_bench.baseline, {}, {}), 1);
    m_knobs_alone.emplace(m_bench.spec, m_bench.baseline, std::vector<Limit>(), 1);
    record({.action = {.category = "baseline", .origin = Origin::baseline},
            .candidate = m_bench.original.candidate,
            .verdict = Verdict{.metrics = m_bench.baseline.metrics, .plain_runs = 4, .verified = true}});
  }

  Aftermath run(const std::vector<Trial>& earlier) {
    m_orchestrator->advise({.odds = odds_in(earlier)});
    while (room().runs > 6) {
      while (m_variant.has_specialists && m_writing.size() < k_seats && dispatch()) {
      }
      if (!m_writing.empty() && m_writing.begin()->first <= m_bench.clock.now()) {
        attempt(m_writing.extract(m_writing.begin()).mapped());
      } else if (const auto choice = choice_of_rules()) {
        attempt(*choice);
      } else if (!m_writing.empty()) {
        m_bench.clock.advance(m_writing.begin()->first - m_bench.clock.now() + 1e-6);
      } else {
        break;
      }
    }
    Aftermath aftermath{m_tree.best().candidate};
    for (const Node& node : m_tree.nodes())
      aftermath.trials.push_back(trial_of(node, m_tree, m_bench.spec, m_bench.baseline));
    return aftermath;
  }

 private:
  [[nodiscard]] Room room() const {
    const Amount left{INFINITY, m_bench.spec.budget.seconds - m_bench.clock.now()};
    return room_for_search(m_bench.spec, m_bench.baseline, left, Tally(m_tree), m_tree);
  }

  [[nodiscard]] const ScriptedPatch& patch_named(const std::string& number) const {
    return m_stack.patches().at(std::stoul(number));
  }

  [[nodiscard]] std::vector<Proposal> plan() const {
    const Values shares = m_stack.profile((m_variant.has_tree ? m_tree.best() : m_tree.at(k_root)).candidate);
    std::vector<Proposal> offers;
    for (size_t number = 0; number < m_stack.patches().size(); ++number) {
      const ScriptedPatch& patch = m_stack.patches()[number];
      const std::string name = std::to_string(number);
      if (m_dispatched.contains(name) || shares[patch.spot] < k_least_share) continue;
      const bool is_crowded = std::ranges::any_of(
          m_writing, [&](const auto& task) { return patch_named(task.second.action.title).spot == patch.spot; });
      offers.push_back({{name, patch.layer, Origin::specialist, Depth::gate, {.patches = {name}}},
                        (is_crowded ? 0.3 : 1) * shares[patch.spot] * (1 - 1 / patch.promised),
                        k_runs_to_keep * m_bench.baseline.run_seconds});
    }
    return offers;
  }

  bool dispatch() {
    std::vector<Proposal> offers = plan();
    if (offers.empty()) return false;
    if (m_variant.choice == Variant::Choice::random) {
      offers = {Proposal(offers[m_random() % offers.size()])};
    } else if (m_variant.choice == Variant::Choice::greedy || !m_variant.has_tree) {
      offers = {std::ranges::max(offers, {}, &Proposal::gain)};
    }
    const Choice choice = m_orchestrator->choose_among(offers, 0).value();
    m_dispatched.insert(choice.action.title);
    m_writing.emplace(m_bench.clock.now() + patch_named(choice.action.title).writing_seconds, choice);
    return true;
  }

  std::optional<Choice> choice_of_rules() {
    if (m_variant.has_tree) return m_orchestrator->choose(room(), 0);
    const auto offer = m_knobs_alone->ask(m_tree, room());
    return offer ? std::optional(Choice{offer->action}) : std::nullopt;
  }

  Judgement judge(const Node& node) {
    const Gate gate(m_bench.rig);
    if (node.action.depth != Depth::gate)
      return gate.screen(node.candidate, m_bench.incumbent, node.action.depth == Depth::verified_screen);
    Pairs pairs;
    Judgement judgement =
        gate.judge(node.candidate, {m_bench.original, m_bench.incumbent, false, m_bench.spec.budget.seconds / 6},
                   {[&](const Pair& pair) { pairs.push_back(pair); }});
    refine(m_bench.baseline, pairs, m_bench.spec.objective, node.incumbent() == k_root);
    return judgement;
  }

  void attempt(const Choice& choice) {
    Node node{.id = m_tree.next_id(),
              .parent = m_tree.best().id,
              .action = choice.action,
              .candidate = m_tree.best().candidate,
              .score = choice.score};
    const double start = m_bench.clock.now();
    for (const std::string& patch : choice.action.change.patches) {
      node.candidate.tree += " " + patch;
      m_bench.clock.advance(patch_named(patch).build_seconds);
    }
    for (const auto& [name, value] : choice.action.change.knobs) {
      node.candidate.knobs[name] = value;
      if (value == m_bench.spec.find_knob(name)->initial) node.candidate.knobs.erase(name);
    }
    node.verdict = judge(node).value();
    m_bench.clock.advance(node.failed() ? m_bench.baseline.run_seconds : 1);  // a crash takes its time too
    node.seconds = m_bench.clock.now() - start;
    if (node.ended(Outcome::kept)) m_bench.incumbent = m_bench.lab.build(node.candidate, {}).value();
    record(node);
  }

  void record(const Node& node) {
    m_tree.put(node);
    if (!m_variant.has_tree) return m_knobs_alone->tell(node, m_tree);
    if (!m_variant.has_critic) return;
    m_causes.tell(node, true);
    if (const auto cause = m_shared_causes.tell(node)) {
      if (const auto constraint = founded(cause->constraint, m_tree, m_bench.spec)) m_causes.adopt(*constraint, m_tree);
    }
    m_tree.set_constraints(m_causes.constraints());
  }

  SimulatedStack& m_stack;
  Variant m_variant;
  FakeBench m_bench;
  Tree m_tree;
  RootCauses m_causes{m_bench.spec, {}};
  SharedCauses m_shared_causes{m_bench.spec, m_tree};
  std::optional<Orchestrator> m_orchestrator;
  std::optional<KnobSearch> m_knobs_alone;
  std::multimap<double, Choice> m_writing;  // by when it is done
  std::set<std::string> m_dispatched;
  std::mt19937_64 m_random{1};
};

}  // namespace

Aftermath simulate(SimulatedStack& stack, const Variant& variant, double hours, const std::vector<Trial>& earlier) {
  return Campaign(stack, variant, hours).run(earlier);
}

}  // namespace arbor
