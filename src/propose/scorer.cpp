#include "propose/scorer.h"

#include <algorithm>
#include <cmath>

namespace arbor {
namespace {

constexpr size_t k_most_passed_over = 12;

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
  if (!node.score || !node.verdict) return;
  Record& record = m_categories[node.action.category];
  ++m_tried;
  ++record.tried;
  record.incorrect += is_incorrect(node.verdict->reason) || node.ended(Reason::limit_broken) ? 1 : 0;
  record.crashed += node.ended(Outcome::crashed) ? 1 : 0;
  correct(record.odds.cost_factor, node.score->cost, node.seconds, record.tried);
  if (const auto& effect = node.verdict->effect)
    correct(record.odds.gain_factor, node.score->gain, effect->advantage, ++record.gated);
}

std::optional<Choice> Scorer::choose(std::span<const Proposal> offers, double gap) const {
  std::vector<Score> scores;
  double best_yield = 0;
  for (const Proposal& offer : offers) {
    const auto known = m_categories.find(offer.action.category);
    const Record record = known == m_categories.end() ? Record{} : known->second;
    scores.push_back({.gain = std::max(offer.gain, 0.0) * record.odds.gain_factor,
                      .cost = std::max(offer.cost * record.odds.cost_factor, 1e-3),
                      .accuracy_risk = failure_rate(record.incorrect, record.tried, record.odds.incorrect),
                      .crash_risk = failure_rate(record.crashed, record.tried, record.odds.crashed),
                      .urgency = 1 + std::clamp(gap, 0.0, 1.0),
                      .bonus = m_exploration * std::sqrt(std::log(std::max(m_tried, 1)) / (1 + record.tried))});
    best_yield = std::max(best_yield, scores.back().gain / scores.back().cost);
  }
  std::optional<size_t> best;
  for (size_t i = 0; i < offers.size(); ++i) {
    Score& score = scores[i];
    score.yield = best_yield > 0 ? score.gain / score.cost / best_yield : 0;
    score.total = score.yield * (1 - score.accuracy_risk) * (1 - score.crash_risk) * score.urgency + score.bonus;
    if (!best || std::pair(offers[i].urgent, score.total) > std::pair(offers[*best].urgent, scores[*best].total))
      best = i;
  }
  if (!best) return std::nullopt;
  Choice choice{offers[*best].action, scores[*best]};
  for (size_t i = 0; i < offers.size(); ++i) {
    if (i != *best) choice.passed_over.push_back({offers[i].action.title, offers[i].action.category, scores[i]});
  }
  std::ranges::stable_sort(choice.passed_over, std::greater(), [](const Prospect& other) { return other.score.total; });
  choice.passed_over.resize(std::min(choice.passed_over.size(), k_most_passed_over));
  return choice;
}

}  // namespace arbor
