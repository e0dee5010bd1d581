#include "executor/executor.h"

#include <fmt/format.h>

#include <algorithm>

namespace arbor {

Evaluator& Executor::evaluator(const std::string& kernel) {
  before_running();
  if (!m_evaluators.contains(kernel)) m_evaluators.emplace(kernel, make_evaluator(kernel));
  return *m_evaluators.at(kernel);
}

void Executor::discard_builds_of(const std::string& kernel) {
  m_evaluators.erase(kernel);
  remove_tree(m_folder / checkouts_name(kernel));
}

EvalRequest Executor::request_for(const Node& node) const {
  const Tree& tree = m_state.tree();
  const Action& action = node.action;
  const Node& incumbent = tree.at(node.incumbent());
  EvalRequest request{.purpose = is_screen(action.depth) ? Purpose::screen : Purpose::keep,
                      .incumbent = incumbent.candidate,
                      .candidate = node.candidate,
                      .checks = action.depth == Depth::screen ? 0 : 1,
                      .incumbent_breaks_limits =
                          action.kernel.empty() && !m_state.baseline().broken_limits.empty() && tree.keeps().empty()};
  if (action.depth == Depth::screen_then_gate) request.screen_against = incumbent.verdict->metrics;
  // The harness is a kernel's guard, and has been put to the test already.
  if (action.sources.size() == 1 && tree.at(action.sources[0]).ended(Reason::micro_win))
    std::ranges::copy_if(tree.at(action.sources[0]).verdict->claims, std::back_inserter(request.claims),
                         [](const Claim& claim) { return claim.name == ClaimName::guards_work; });
  if (!node.score) return request;
  // One doubtful candidate must not eat the budget, least of all where there are many like it.
  const BudgetSpec& budget = m_state.spec().budget;
  request.most_seconds = budget.seconds / (action.lineage ? 40 : 6);
  if (budget.runs) request.most_runs = *budget.runs / 3;
  return request;
}

// Pairs of this very comparison that a kill or the budget left undecided are still good.
Pairs Executor::pairs_paid_for(const Node& node) const {
  constexpr NodeId k_latest = 50;  // what was cut short is tried again at once
  Pairs pairs;
  for (NodeId id = std::max(node.incumbent() + 1, node.id - k_latest); id <= node.id; ++id) {
    const Node& earlier = m_state.tree().at(id);
    if (earlier.action.depth != node.action.depth || earlier.incumbent() != node.incumbent() ||
        earlier.candidate != node.candidate)
      continue;
    std::ranges::copy(m_state.store().pairs(id, "gate"), std::back_inserter(pairs));
    if (earlier.verdict && !earlier.was_cut_short()) pairs.clear();
  }
  return pairs;
}

Result Executor::evaluate_now(Node node) {
  const Budget& budget = m_state.budget();
  const double start = budget.now();
  const int64_t runs_before = budget.runs();
  node.id = m_state.id_for_next_verdict();
  m_state.begin(node);
  m_state.set_activity(fmt::format("#{} {}", node.id, node.action.title));

  EvalRequest request = request_for(node);
  if (request.purpose == Purpose::keep) request.earlier = pairs_paid_for(node);
  const Evaluation evaluation = evaluator(node.action.kernel).evaluate(request, [&](const Pair& pair) {
    if (request.purpose == Purpose::keep) m_state.store().save(node.id, "gate", pair);
  });
  node.runs = static_cast<int>(budget.runs() - runs_before);
  node.seconds = budget.now() - start;
  return {node, evaluation};
}

}  // namespace arbor
