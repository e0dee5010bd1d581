#include "propose/retry/retry_proposer.h"

#include <cmath>

#include "propose/retry/constraint_set.h"
#include "propose/retry/retries.h"
#include "store/traits.h"

namespace arbor {
namespace {

std::optional<Action> second_chance(const std::set<NodeId>& pardoned, const Tree& tree, const Spec& spec) {
  for (const NodeId id : pardoned) {
    const Node& failed = tree.at(id);
    const Change& change = failed.action.change;
    const Candidate& best = tree.best().candidate;
    if (!is_applicable(change, best, spec) || is_forbidden(traits_after(change, best, spec), tree.constraints()) ||
        tree.was_taken_up(id, Origin::retry))
      continue;
    return Action{failed.action.title + ", again as its constraint was lifted",
                  failed.action.category,
                  Origin::retry,
                  Depth::gate,
                  change,
                  {id}};
  }
  return std::nullopt;
}

class RetryProposer final : public Proposer {
 public:
  explicit RetryProposer(const ProposerSetup& setup)
      : m_state(setup.state),
        m_executor(setup.executor),
        m_sources(setup.sources),
        m_constraints(setup.constraints),
        m_retries(setup.spec.workload.stays_up) {}

  void tell(const Node& node) override {
    if (!node.is_side_branch()) m_retries.tell(node);
  }

  std::vector<Proposal> propose(const Headroom& room) override {
    const Tree& tree = m_state.tree();
    if (const auto again = m_executor.pending().empty() ? second_chance(m_state.header().pardoned, tree, m_state.spec())
                                                        : std::nullopt)
      return {{.action = *again, .is_ready = true, .score = Score{}}};
    std::vector<Proposal> proposals = m_retries.proposals(tree, std::log1p(m_state.spec().objective.min_gain));
    // Settings that fell short can wait for the code that is being written.
    std::erase_if(proposals, [&](const Proposal& proposal) {
      const Change& change = proposal.action.change;
      return room.has_writers && !proposal.urgent && change.patches.empty() && change.knobs.empty();
    });
    if (const auto retry = m_constraints.shared_causes().retry()) proposals.push_back(*retry);
    return proposals;
  }

  // Old patches that clash with a keep or with each other would use up the budget's candidates, and teach nothing.
  bool confirm(const Proposal& picked) override {
    const Action& action = picked.action;
    if (action.origin != Origin::retry && action.origin != Origin::bundle) return true;
    Attempt<Candidate> version = m_state.tree().best().candidate;
    for (const std::string& patch : action.change.patches) {
      version = m_sources.changed(*version, {.patches = {patch}});
      if (!version) return !m_retries.give_up(action.change, patch);
    }
    return true;
  }

 private:
  CampaignState& m_state;
  const Executor& m_executor;
  const Sources& m_sources;
  const ConstraintSet& m_constraints;
  Retries m_retries;
};

class DiagnosisProposer final : public Proposer {
 public:
  explicit DiagnosisProposer(const ProposerSetup& setup) : m_state(setup.state), m_constraints(setup.constraints) {}

  void tell(const Node& node) override { m_probes += node.action.category == "diagnosis" ? 1 : 0; }

  // A diagnosis pays only through later candidates, and must not crowd them out.
  std::vector<Proposal> propose(const Headroom& room) override {
    constexpr double k_runs_for_each = 12;
    const bool has_room = room.candidates > 2 && room.screens > 2 && room.runs > 1.5 * room.runs_per_keep &&
                          m_probes < 8 + m_state.tree().next_id() / 5 &&
                          (!room.is_counted || k_runs_for_each * (m_probes + 2) < room.screens);
    auto probe = has_room ? m_constraints.causes().probe(m_state.tree()) : std::nullopt;
    if (!probe) return {};
    probe->cost = m_state.baseline().run_seconds;
    probe->tests_constraint = true;
    return {*probe};
  }

 private:
  CampaignState& m_state;
  const ConstraintSet& m_constraints;
  int m_probes = 0;
};

}  // namespace

std::unique_ptr<Proposer> make_retry_proposer(const ProposerSetup& setup) {
  return std::make_unique<RetryProposer>(setup);
}

std::unique_ptr<Proposer> make_diagnosis_proposer(const ProposerSetup& setup) {
  return std::make_unique<DiagnosisProposer>(setup);
}

}  // namespace arbor
