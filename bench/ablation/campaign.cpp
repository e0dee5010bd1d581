#include "campaign.h"

#include <algorithm>

#include "propose/knobs/knob_proposer.h"
#include "propose/retry/retry_proposer.h"
#include "support/fake_campaign.h"

namespace arbor {
namespace {

constexpr size_t k_seats = 3;
constexpr double k_least_share = 0.02;  // of a hot spot that a plan looks at

// Stands in for the agents: each seat takes a while to write one of the stack's patches.
class ScriptedSpecialists final : public Proposer {
 public:
  ScriptedSpecialists(const SimulatedStack& stack, const Variant& variant, FakeCampaign& campaign)
      : m_stack(stack), m_variant(variant), m_campaign(campaign) {}

  std::vector<Proposal> propose(const Headroom& /*room*/) override {
    while (m_writing.size() < k_seats && dispatch()) {
    }
    if (m_writing.empty() || m_writing.begin()->first > m_campaign.clock.now()) return {};
    return {m_writing.extract(m_writing.begin()).mapped()};
  }

  bool wait() override {
    if (!m_writing.empty())
      m_campaign.clock.advance(std::max(m_writing.begin()->first - m_campaign.clock.now(), 0.0) + 1e-6);
    return !m_writing.empty();
  }

 private:
  [[nodiscard]] const ScriptedPatch& patch_of(const Proposal& proposal) const {
    return m_stack.patches().at(std::stoul(proposal.action.title));
  }

  [[nodiscard]] std::vector<Proposal> plan() const {
    const Values shares =
        m_stack.profile(m_variant.has_tree ? m_campaign.campaign.best() : m_campaign.campaign.original());
    std::vector<Proposal> proposals;
    for (size_t number = 0; number < m_stack.patches().size(); ++number) {
      const ScriptedPatch& patch = m_stack.patches()[number];
      const std::string name = std::to_string(number);
      if (m_dispatched.contains(name) || shares[patch.spot] < k_least_share) continue;
      const bool is_crowded =
          std::ranges::any_of(m_writing, [&](const auto& task) { return patch_of(task.second).spot == patch.spot; });
      proposals.push_back({.action = {name, patch.layer, Origin::specialist, Depth::gate, {.patches = {name}}},
                           .gain = (is_crowded ? 0.3 : 1) * shares[patch.spot] * (1 - 1 / patch.promised),
                           .cost = k_runs_to_keep * m_campaign.state.baseline().run_seconds,
                           .is_ready = true});
    }
    return proposals;
  }

  bool dispatch() {
    std::vector<Proposal> proposals = plan();
    if (proposals.empty()) return false;
    if (m_variant.choice == Variant::Choice::random) {
      proposals = {Proposal(proposals[m_random() % proposals.size()])};
    } else if (m_variant.choice == Variant::Choice::greedy || !m_variant.has_tree) {
      proposals = {std::ranges::max(proposals, {}, &Proposal::gain)};
    }
    const Proposal choice = m_campaign.scorer.rank(proposals, 0).front();
    m_dispatched.insert(choice.action.title);
    m_writing.emplace(m_campaign.clock.now() + patch_of(choice).writing_seconds, choice);
    return true;
  }

  const SimulatedStack& m_stack;
  Variant m_variant;
  FakeCampaign& m_campaign;
  std::multimap<double, Proposal> m_writing;  // by when it is done
  std::set<std::string> m_dispatched;
  std::mt19937_64 m_random{1};
};

// Each patch takes its time to build whenever it is added to the best version.
void charge_for_builds(const SimulatedStack& stack, FakeCampaign& fake) {
  fake.workload->builder = [&](const Candidate& candidate) {
    for (const auto patch : split(candidate.tree, " ")) {
      if (patch != "original" && !has_patch(fake.campaign.best(), std::string(patch)))
        fake.clock.advance(stack.patches().at(std::stoul(std::string(patch))).build_seconds);
    }
    return std::nullopt;
  };
}

}  // namespace

Aftermath simulate(SimulatedStack& stack, const Variant& variant, double hours, const std::vector<Trial>& earlier) {
  FakeCampaign fake(SimulatedStack::k_objective_and_knobs);
  fake.spec.budget.seconds = 3600 * hours;
  fake.spec.objective.outer_clock = variant.has_critic;
  fake.campaign.constraints().learns = variant.has_critic && variant.has_tree;
  fake.scorer = Scorer(variant.exploration);
  fake.scorer.start_from(odds_in(earlier));
  fake.workload->program = [&](const FakeWorkload::Occasion& occasion) {
    auto run = stack.run(occasion.candidate);
    if (!run) fake.clock.advance(fake.state.baseline().run_seconds);  // a crash takes its time too
    return run;
  };
  charge_for_builds(stack, fake);
  const ProposerSetup setup = fake.prepare();
  fake.state.baseline().same_output = true;

  Proposers proposers;
  if (variant.has_specialists) proposers.push_back(std::make_unique<ScriptedSpecialists>(stack, variant, fake));
  if (variant.has_tree) proposers.push_back(make_retry_proposer(setup));
  proposers.push_back(make_knob_proposer(setup));
  if (variant.has_tree) proposers.push_back(make_diagnosis_proposer(setup));
  fake.search(std::move(proposers));
  fake.prove();

  Aftermath aftermath{fake.campaign.best()};
  for (NodeId id = k_root; id < fake.tree.next_id(); ++id)
    aftermath.trials.push_back(trial_of(fake.tree.at(id), fake.tree, fake.spec, fake.state.baseline()));
  return aftermath;
}

}  // namespace arbor
