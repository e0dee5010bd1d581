#include "propose/scorer.h"

#include <algorithm>
#include <cmath>

namespace arbor {
namespace {

// The prior counts as five tries.
double failure_rate(int failures, int tries, double prior) {
  return (failures + 5 * prior) / (tries + 5);
}

// Moves `factor` towards what would have predicted `actual`, by less with each outcome.
void correct(double& factor, double predicted, double actual, int outcomes) {
  if (predicted > 0) factor *= std::pow(std::clamp(actual / predicted, 0.25, 4.0), 1.0 / std::min(outcomes + 2, 10));
  factor = std::clamp(factor, 0.05, 20.0);
}

}  // namespace

void Scorer::start_from(const std::map<std::string, Odds>& odds) {
  for (const auto& [category, prior] : odds) m_categories[category].odds = prior;
}

void Scorer::tell(const Node& node) {
  if (!node.score || !node.verdict || node.action.lineage || node.is_side_branch()) return;
  Record& record = m_categories[node.action.category];
  ++m_tried;
  ++record.tried;
  record.incorrect += is_incorrect(node.verdict->reason) || node.ended(Reason::limit_broken) ? 1 : 0;
  record.crashed += node.ended(Outcome::crashed) ? 1 : 0;
  correct(record.odds.cost_factor, node.score->cost, node.seconds, record.tried);
  if (const auto& effect = node.verdict->effect)
    correct(record.odds.gain_factor, node.score->gain, effect->advantage, ++record.gated);
}

std::vector<Proposal> Scorer::rank(std::vector<Proposal> proposals, double gap) const {
  double best_yield = 0;
  for (Proposal& proposal : proposals) {
    const auto known = m_categories.find(proposal.action.category);
    const Record record = known == m_categories.end() ? Record{} : known->second;
    proposal.score = {.gain = std::max(proposal.gain, 0.0) * record.odds.gain_factor,
                      .cost = std::max(proposal.cost.value_or(1) * record.odds.cost_factor, 1e-3),
                      .accuracy_risk = failure_rate(record.incorrect, record.tried, record.odds.incorrect),
                      .crash_risk = failure_rate(record.crashed, record.tried, record.odds.crashed),
                      .urgency = 1 + std::clamp(gap, 0.0, 1.0),
                      .bonus = m_exploration * std::sqrt(std::log(std::max(m_tried, 1)) / (1 + record.tried))};
    best_yield = std::max(best_yield, proposal.score->gain / proposal.score->cost);
  }
  for (Proposal& proposal : proposals) {
    Score& score = *proposal.score;
    score.yield = best_yield > 0 ? score.gain / score.cost / best_yield : 0;
    score.total = score.yield * (1 - score.accuracy_risk) * (1 - score.crash_risk) * score.urgency + score.bonus;
  }
  std::ranges::stable_sort(proposals, std::greater(),
                           [](const Proposal& proposal) { return std::pair(proposal.urgent, proposal.score->total); });
  return proposals;
}

}  // namespace arbor
