#include "support/fake_campaign.h"

#include "executor/local/local_evaluator.h"

namespace arbor {

tl::expected<std::string, std::string> FakeSources::apply(const std::string& tree, const std::string& patch) const {
  if (has_patch({.tree = tree}, patch)) return tl::unexpected<std::string>("it is there already");
  return tree + " " + patch;
}

bool has_patch(const Candidate& candidate, const std::string& patch) {
  return contains(candidate.tree + " ", " " + patch + " ");
}

std::unique_ptr<Evaluator> FakeExecutor::make_evaluator(const std::string& /*kernel*/) {
  return std::make_unique<LocalEvaluator>(m_state.spec(), m_state.header(), m_workload,
                                          BaseRevision{.tree = "original"});
}

std::optional<Result> FakeExecutor::next_result() {
  if (m_queue.empty()) return std::nullopt;
  Result result{m_queue.front()};
  m_queue.pop_front();
  const double start = m_state.budget().now();
  result.evaluation = evaluator().evaluate(request_for(result.node));
  result.node.seconds += m_state.budget().now() - start;
  return result;
}

std::vector<const Node*> FakeExecutor::pending() const {
  std::vector<const Node*> nodes;
  nodes.reserve(m_queue.size());
  for (const Node& node : m_queue) nodes.push_back(&node);
  return nodes;
}

FakeCampaign::FakeCampaign(const std::string& objective, uint64_t seed)
    : spec(fake_spec(objective)),
      workload(std::make_shared<FakeWorkload>(spec, state.budget(), state.baseline(), clock, seed)) {}

ProposerSetup FakeCampaign::prepare() {
  state.set_budgeted(true);
  campaign.prepare();
  return {.spec = spec,
          .state = state,
          .executor = executor,
          .sources = sources,
          .constraints = campaign.constraints(),
          .scorer = scorer,
          .seed = 1};
}

Stop FakeCampaign::search(Proposers proposers) {
  Orchestrator orchestrator(state, executor, scorer, std::move(proposers));
  return arbor::search(campaign, orchestrator, {});
}

const Proof& FakeCampaign::prove() {
  close_search(campaign);
  return state.header().proof.value();
}

}  // namespace arbor
