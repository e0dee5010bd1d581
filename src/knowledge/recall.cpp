#include "knowledge/recall.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace arbor {
namespace {

constexpr int64_t k_campaigns_compared = 2000;
constexpr size_t k_campaigns_used = 6;
constexpr double k_least_similar = 0.3;
constexpr double k_same_program = 0.8;
constexpr double k_least_weight = 0.5;  // for a lesson to rule anything out

void take_step(const Lesson& lesson, Advice& advice) {
  const double trust = 0.8 * std::pow(lesson.similarity, 3) * lesson.weight();
  if (StepPrior& prior = advice.steps[lesson.setting]; trust > prior.trust) prior = {lesson.advantage, trust};
}

void take_crash(const Lesson& lesson, bool shares_knobs, Advice& advice) {
  const bool is_of_settings = std::ranges::any_of(
      lesson.conditions, [](const Condition& condition) { return condition.name.starts_with('['); });
  if (lesson.weight() >= k_least_weight && (is_of_settings ? lesson.similarity >= k_same_program : shares_knobs))
    advice.crashes.push_back({lesson.conditions, fmt::format("lesson {}", lesson.id), {k_root}});
}

}  // namespace

std::vector<Precedent> precedents_in(const std::vector<Trial>& trials) {
  std::vector<Precedent> precedents;
  std::map<std::string, int> contexts{{"", 0}};
  for (const Trial& trial : trials) {
    const int context = contexts.try_emplace(trial.context, static_cast<int>(contexts.size())).first->second;
    if (!trial.knobs.empty())
      precedents.push_back({trial.knobs, context, trial.value, static_cast<double>(std::max(trial.runs, 0))});
  }
  return precedents;
}

std::map<std::string, Odds> odds_in(const std::vector<Trial>& trials) {
  struct Sums {
    double tried = 0, incorrect = 0, crashed = 0, gains = 0, log_gain = 0, log_cost = 0;
  };
  std::map<std::string, Sums> by_category;
  const auto logged = [](double ratio) { return std::log(std::clamp(ratio, 0.25, 4.0)); };
  for (const Trial& trial : trials) {
    const auto reason = reason_named(trial.reason);
    if (!reason || !trial.cost_ratio) continue;
    Sums& sums = by_category[trial.category];
    ++sums.tried;
    sums.incorrect += is_incorrect(*reason) ? 1 : 0;
    sums.crashed += outcome_of(*reason) == Outcome::crashed ? 1 : 0;
    sums.log_cost += logged(*trial.cost_ratio);
    sums.gains += trial.gain_ratio ? 1 : 0;
    sums.log_gain += logged(trial.gain_ratio.value_or(1));
  }
  // Each is pulled towards the usual start, as by five outcomes.
  std::map<std::string, Odds> odds;
  for (const auto& [category, sums] : by_category) {
    odds[category] = {(sums.incorrect + 0.5) / (sums.tried + 5), (sums.crashed + 0.5) / (sums.tried + 5),
                      std::exp(sums.log_gain / (sums.gains + 5)), std::exp(sums.log_cost / (sums.tried + 5))};
  }
  return odds;
}

Recollection recall(const KnowledgeBase& knowledge, const KnownCampaign& campaign) {
  std::multimap<double, KnownCampaign, std::greater<>> similar;
  for (KnownCampaign& other : knowledge.campaigns(k_campaigns_compared)) {
    const double likeness = similarity(campaign.fingerprint, other.fingerprint);
    if (other.id != campaign.id && likeness >= k_least_similar) similar.emplace(likeness, std::move(other));
  }
  Recollection recollection;
  Advice& advice = recollection.advice;
  std::vector<Trial> all_trials;
  double best_guide = 0;
  size_t used = 0;
  for (const auto& [likeness, other] : similar) {
    std::vector<Lesson> lessons = knowledge.lessons(other.id);
    if (lessons.empty()) continue;
    if (++used > k_campaigns_used) break;
    const std::vector<Trial> trials = knowledge.trials(other.id);
    const bool shares_knobs = tunes_alike(campaign.fingerprint, other.fingerprint);
    all_trials.insert(all_trials.end(), trials.begin(), trials.end());
    for (Lesson& lesson : lessons) {
      lesson.similarity = likeness;
      if (!lesson.setting.empty()) take_step(lesson, advice);
      if (!lesson.conditions.empty()) take_crash(lesson, shares_knobs, advice);
      if (lesson.kind != "knobs" || !shares_knobs || lesson.weight() < k_least_weight) continue;

      // One landscape guides: that of the closest campaign, unless it saw much less of it.
      const double merit =
          likeness * lesson.weight() * std::min(std::sqrt(static_cast<double>(trials.size()) / 40), 1.0);
      if (merit <= best_guide) continue;
      best_guide = merit;
      advice.precedents = precedents_in(trials);
      advice.best_knobs = lesson.knobs;
    }
    recollection.lessons.insert(recollection.lessons.end(), lessons.begin(), lessons.end());
  }
  advice.odds = odds_in(all_trials);
  std::ranges::stable_sort(recollection.lessons, std::greater(), [](const Lesson& lesson) {
    return lesson.similarity * lesson.weight() *
           (lesson.kind == "technique"  ? 0.5 + std::clamp(5 * lesson.advantage, 0.0, 1.0)
            : lesson.conditions.empty() ? 1
                                        : 0.4);
  });
  return recollection;
}

}  // namespace arbor
