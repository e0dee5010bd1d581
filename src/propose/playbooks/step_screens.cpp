#include "propose/playbooks/step_screens.h"

#include <algorithm>
#include <cmath>

#include "stats/effect.h"
#include "stats/sequential.h"

namespace arbor {
namespace {

// Of as many of `winners` as go together, the best first.
std::optional<Proposal> bundle_of(const std::vector<Proposal>& winners,
                                  const std::function<bool(const Change&)>& may_try) {
  Proposal bundle = winners.at(0);
  for (const Proposal& step : winners) {
    Change wider = bundle.action.change;
    if (wider.overlaps(step.action.change)) continue;
    wider.add(step.action.change);
    if (!may_try(wider)) continue;
    bundle.action.change = wider;
    bundle.action.title += " + " + step.action.title;
    bundle.action.sources.push_back(step.action.sources.at(0));
    bundle.gain += step.gain;
  }
  bundle.action.title.insert(0, "Together: ");
  bundle.action.category = "bundle";
  bundle.action.origin = Origin::bundle;
  return bundle.action.sources.size() > 1 ? std::optional(bundle) : std::nullopt;
}

}  // namespace

void StepScreens::tell(const Node& node) {
  if (node.action.origin == Origin::bundle && !node.ended(Outcome::kept) && !node.was_cut_short())
    m_separated.insert(node.action.sources.begin(), node.action.sources.end());
  m_has_keep = m_has_keep || (node.parent && node.ended(Outcome::kept));
  // A rival of what has been kept must now beat that, and not the version that it was screened against.
  if (node.ended(Outcome::kept) && node.verdict->effect) {
    for (Screen& screen : m_screens)
      screen.advantage -= screen.change.overlaps(node.action.change) ? node.verdict->effect->advantage : 0;
  }
  if (node.action.origin != Origin::playbook || node.action.depth == Depth::gate || node.was_cut_short()) return;
  const Pair pair{.incumbent = {node.verdict->incumbent_metrics}, .candidate = {node.verdict->metrics}};
  const bool is_measured = node.ended(Reason::screened) && pair.incumbent.metrics.contains(m_spec.objective.metric);
  m_screens.push_back({node.action.change, node.id,
                       is_measured ? advantages_of({pair}, m_spec.objective, m_baseline).values.at(0) : -HUGE_VAL});
}

std::vector<Proposal> StepScreens::next(std::vector<Proposal> steps, const Headroom& room,
                                        const std::function<bool(const Change&)>& may_try) const {
  // A step that meets the limits may well be slower, and a short load says nothing of them.
  const bool seeks_limits = !m_baseline.broken_limits.empty() && !m_has_keep;
  if (!m_baseline.has_dear_starts() || seeks_limits) return steps;
  const double min_gain = std::log1p(m_spec.objective.min_gain);
  const double spread = m_baseline.cautious_spread();
  std::vector<Proposal> unscreened;
  std::vector<Proposal> winners;
  std::vector<Proposal> doubtful;
  for (Proposal& step : steps) {
    if (!may_try(step.action.change)) continue;
    const auto screen = std::ranges::find(m_screens, step.action.change, &Screen::change);
    if (screen == m_screens.end()) {
      unscreened.push_back(step);
      continue;
    }
    const double hope = screen->advantage + 2.5 * spread;
    const bool looks_good = screen->advantage > std::max(min_gain, spread);
    step.action.sources = {screen->node};
    step.gain = looks_good ? screen->advantage : hope / 8;
    if (hope >= min_gain) (looks_good ? winners : doubtful).push_back(step);
  }
  std::ranges::stable_sort(winners, std::greater(), &Proposal::gain);
  // It makes all that follows cheaper, and may change what else is worth having.
  if (!winners.empty() && winners[0].gain > obvious_advantage(m_baseline.spread)) return {winners[0]};

  if (!unscreened.empty() && room.runs > room.runs_per_keep + m_baseline.pair_runs() && room.candidates > 2) {
    for (Proposal& step : unscreened) {
      step.action.depth = Depth::verified_screen;
      step.cost = m_baseline.pair_seconds() / 2 + m_baseline.accuracy_seconds;
    }
    return unscreened;
  }
  if (winners.empty()) return unscreened.empty() ? doubtful : unscreened;
  std::vector<Proposal> unbundled = winners;
  std::erase_if(unbundled, [&](const Proposal& step) { return m_separated.contains(step.action.sources[0]); });
  const auto bundle = unbundled.empty() ? std::nullopt : bundle_of(unbundled, may_try);
  return bundle ? std::vector{*bundle} : winners;
}

}  // namespace arbor
