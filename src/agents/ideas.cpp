#include "agents/ideas.h"

#include <fmt/core.h>

#include <algorithm>

namespace arbor {
namespace {

constexpr int k_most_verdicts = 3;
constexpr size_t k_most_paired = 6;

bool fell_short(const Node& node) {
  return node.ended(Reason::no_gain) || node.ended(Reason::inconclusive) || node.ended(Reason::worse) ||
         node.ended(Reason::lucky_layout);
}

double advantage_of(const Node& node) {
  return node.verdict->effect ? node.verdict->effect->advantage : 0;
}

// Whether a later keep has made the same choice, or another one for the same knob or group.
bool is_settled(const Change& change, const Node& attempt, const Tree& tree) {
  return std::ranges::any_of(tree.keeps(),
                             [&](const Keep& keep) { return keep.node > attempt.id && keep.change.overlaps(change); });
}

}  // namespace

void Ideas::tell(const Node& node) {
  const Origin origin = node.action.origin;
  if (origin == Origin::baseline || origin == Origin::critic ||
      (origin == Origin::knob_model && !node.was_cut_short()) || node.action.depth != Depth::gate) {
    return;
  }
  auto idea =
      std::ranges::find_if(m_ideas, [&](const Idea& known) { return known.action.change == node.action.change; });
  if (idea == m_ideas.end()) idea = m_ideas.insert(idea, {node.action});
  idea->latest = node.id;
  idea->verdicts += node.was_cut_short() ? 0 : 1;
}

bool Ideas::was_tried(const Change& change) const {
  return std::ranges::any_of(m_ideas, [&](const Idea& idea) { return idea.action.change == change; });
}

std::optional<Offer> Ideas::retry(const Idea& idea, const Tree& tree, double min_gain) const {
  const Node& last = tree.at(idea.latest);
  Offer offer{idea.action};
  offer.action.origin = Origin::retry;
  offer.action.sources = {last.id};
  if (last.was_cut_short()) {
    offer.gain = std::max(advantage_of(last), last.score ? last.score->gain : 5 * min_gain);
    offer.urgent = last.incumbent() == tree.best().id;  // its pairs so far still count
    return offer;
  }
  // Wrong answers and crashes get no second chance, which a flaky change might take.
  // Nor does a server's accuracy, which is the limit that is broken before any run.
  const bool may_have_lacked = fell_short(last) || (last.ended(Reason::limit_broken) && last.verdict->plain_runs > 0) ||
                               (last.ended(Reason::build_failed) && !idea.action.change.patches.empty());
  const bool has_new_ground = !tree.keeps().empty() && tree.keeps().back().node > last.id;
  // A playbook's step is a guess, and one that clearly lost a server time is not worth more restarts.
  const bool is_spent = idea.action.origin == Origin::playbook && m_is_for_server && advantage_of(last) < -min_gain;
  if (!may_have_lacked || is_spent || !has_new_ground || idea.verdicts >= k_most_verdicts ||
      idea.action.origin == Origin::bundle)
    return std::nullopt;
  offer.action.title += fmt::format(", again after #{}", tree.keeps().back().node);
  const double hope = last.verdict->effect ? last.verdict->effect->high : 0;
  offer.gain = (std::clamp(hope, 0.0, 3 * min_gain) + min_gain / 2 + 1e-4) / (2.0 * idea.verdicts);
  return offer;
}

std::optional<Offer> Ideas::combine(const std::vector<const Idea*>& members, double gain) const {
  Offer offer{{.category = members[0]->action.category, .origin = Origin::bundle}, gain};
  Strings titles;
  std::vector<const Idea*> in_order = members;
  std::ranges::sort(in_order);
  for (const Idea* idea : in_order) {
    offer.action.change.add(idea->action.change);
    offer.action.sources.push_back(idea->latest);
    titles.push_back(idea->action.title);
    if (idea->action.category != offer.action.category) offer.action.category = "bundle";
  }
  offer.action.title = "Together: " + join(titles, " + ");
  return was_tried(offer.action.change) ? std::nullopt : std::optional(offer);
}

std::vector<Offer> Ideas::offers(const Tree& tree, double min_gain) const {
  std::vector<Offer> offers;
  std::vector<const Idea*> short_ones;
  for (const Idea& idea : m_ideas) {
    const Node& last = tree.at(idea.latest);
    if (is_settled(idea.action.change, last, tree)) continue;
    if (const auto offer = retry(idea, tree, min_gain)) offers.push_back(*offer);
    if (fell_short(last) && idea.action.origin != Origin::bundle) short_ones.push_back(&idea);
  }
  const auto advantage = [&](const Idea* idea) { return advantage_of(tree.at(idea->latest)); };
  std::ranges::stable_sort(short_ones, std::greater(), advantage);

  std::vector<const Idea*> bundle;
  Change bundled;
  double total = 0;
  for (const Idea* idea : short_ones) {
    if (advantage(idea) <= 0 || bundled.overlaps(idea->action.change)) continue;
    bundle.push_back(idea);
    bundled.add(idea->action.change);
    total += advantage(idea);
  }
  // Halved, as they were picked for having looked good.
  if (const auto offer = bundle.size() > 1 && total >= min_gain ? combine(bundle, total / 2) : std::nullopt)
    offers.push_back(*offer);

  // Someone had a reason to expect each of these to help. Playbook steps are guesses, and not worth every pairing.
  std::erase_if(short_ones, [](const Idea* idea) { return idea->action.origin == Origin::playbook; });
  short_ones.resize(std::min(short_ones.size(), k_most_paired));
  for (size_t a = 0; a < short_ones.size(); ++a) {
    for (size_t b = a + 1; b < short_ones.size(); ++b) {
      if (short_ones[a]->action.change.overlaps(short_ones[b]->action.change)) continue;
      if (const auto offer = combine({short_ones[a], short_ones[b]}, min_gain / 8 + 1e-5)) offers.push_back(*offer);
    }
  }
  return offers;
}

}  // namespace arbor
