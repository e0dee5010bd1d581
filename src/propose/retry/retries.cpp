#include "propose/retry/retries.h"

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

// Wrong answers and crashes get no second chance, which a flaky change might take.
// Nor does a server's accuracy, which is the limit that is broken before any run.
bool may_have_lacked_a_keep(const Node& node) {
  return fell_short(node) || (node.ended(Reason::limit_broken) && node.verdict->plain_runs > 0) ||
         (node.ended(Reason::build_failed) && !node.action.change.patches.empty());
}

// Whether a later keep has made the same choice, or another one for the same knob or group. A setting that only came
// along in a bundle has not shown that it is the better one.
bool is_settled(const Node& attempt, const Tree& tree) {
  const Change& change = attempt.action.change;
  return std::ranges::any_of(tree.keeps(), [&](const Keep& keep) {
    if (keep.node < attempt.id || !keep.change.overlaps(change)) return false;
    const auto is_kept = [&](const auto& setting) { return std::ranges::count(keep.change.settings, setting) > 0; };
    return tree.at(keep.node).action.origin != Origin::bundle || !attempt.ended(Reason::inconclusive) ||
           std::ranges::all_of(change.settings, is_kept);
  });
}

// A playbook's step is a guess. One that lost gets a second chance only beside a new step of its own kind; or, if it is
// one of the compiler's, on new code.
bool may_have_changed_for(const Node& step, const Tree& tree) {
  const bool rebuilds = builds_needed(step.action.change, {}) > 0;
  return std::ranges::any_of(tree.keeps(), [&](const Keep& keep) {
    return keep.node > step.id && (tree.at(keep.node).action.category == step.action.category ||
                                   !keep.change.knobs.empty() || (rebuilds && !keep.change.patches.empty()));
  });
}

}  // namespace

void Retries::tell(const Node& node) {
  const Origin origin = node.action.origin;
  if (origin == Origin::baseline || origin == Origin::critic ||
      (origin == Origin::knob_model && !node.was_cut_short()) || node.action.depth != Depth::gate) {
    return;
  }
  if (origin == Origin::specialist && node.action.task != 0 && node.ended(Reason::voided))
    return;  // its task offers it again
  const Change& change = node.action.change;
  m_tried.add(change);
  auto idea = std::ranges::find_if(m_open, [&](const Idea& known) { return known.action.change == change; });
  if (idea == m_open.end()) idea = m_open.insert(idea, {node.action});
  idea->latest = node;
  idea->verdicts += node.was_cut_short() ? 0 : 1;
  if (!node.was_cut_short() && (!may_have_lacked_a_keep(node) || idea->action.origin == Origin::bundle))
    m_open.erase(idea);
  if (m_open.size() > k_most_open) make_room();
}

// Only among the older half, or the luckiest losers of a long campaign would leave no place for a new idea.
void Retries::make_room() {
  const auto worth = [](const Idea& idea) {
    return std::tuple(idea.action.change.patches.empty() || idea.latest.was_cut_short(),
                      idea.verdicts < k_most_verdicts, advantage_of(idea.latest));
  };
  m_open.erase(std::ranges::min_element(m_open.begin(), m_open.begin() + k_most_open / 2, {}, worth));
}

bool Retries::give_up(const Change& change, const std::string& clashing) {
  for (Idea& idea : m_open) idea.clashes = idea.clashes || is_among(clashing, idea.action.change.patches);
  const bool was_open = std::erase_if(m_open, [&](const Idea& idea) { return idea.action.change == change; }) > 0;
  return m_tried.add(change) || was_open;
}

bool Retries::was_tried(const Change& change) const {
  return m_tried.contains(change);
}

std::optional<Proposal> Retries::retry(const Idea& idea, const Tree& tree, double min_gain) const {
  const Node& last = idea.latest;
  const bool has_new_ground = !tree.keeps().empty() && tree.keeps().back().node > last.id;
  const bool is_spent =
      idea.action.origin == Origin::playbook && advantage_of(last) <= min_gain / 2 &&
      (idea.verdicts > 1 || !may_have_changed_for(last, tree) || (m_are_trials_dear && advantage_of(last) < -min_gain));
  // Noise comes in spells, so what looked worth keeping gets one more comparison when there is little else to do.
  const bool was_close = last.ended(Reason::inconclusive) && advantage_of(last) >= min_gain && idea.verdicts == 1;
  if (!last.was_cut_short() && (is_spent || !(has_new_ground || was_close) || idea.verdicts >= k_most_verdicts))
    return std::nullopt;
  Proposal proposal{idea.action};
  proposal.action.origin = Origin::retry;
  proposal.action.sources = {last.id};
  if (last.was_cut_short()) {
    proposal.gain = std::max(advantage_of(last), last.score ? last.score->gain : 5 * min_gain);
    proposal.urgent = last.incumbent() == tree.best().id;  // its pairs so far still count
    return proposal;
  }
  if (!has_new_ground) {
    proposal.action.title += ", once more";
    proposal.gain = advantage_of(last) / 8;
    return proposal;
  }
  proposal.action.title += fmt::format(", again after #{}", tree.keeps().back().node);
  const double hope = last.verdict->effect ? last.verdict->effect->high : 0;
  proposal.gain = (std::clamp(hope, 0.0, 3 * min_gain) + min_gain / 2 + 1e-4) / (2.0 * idea.verdicts);
  return proposal;
}

std::optional<Proposal> Retries::combine(std::vector<const Idea*> members, double gain) const {
  Proposal proposal{{.category = members[0]->action.category, .origin = Origin::bundle}, gain};
  Strings titles;
  std::ranges::sort(members);
  for (const Idea* idea : members) {
    proposal.action.change.add(idea->action.change);
    proposal.action.sources.push_back(idea->latest.id);
    titles.push_back(idea->action.title);
    if (idea->action.category != proposal.action.category) proposal.action.category = "bundle";
  }
  proposal.action.title = "Together: " + join(titles, " + ");
  return was_tried(proposal.action.change) ? std::nullopt : std::optional(proposal);
}

std::vector<Proposal> Retries::proposals(const Tree& tree, double min_gain) const {
  std::vector<Proposal> proposals;
  std::vector<const Idea*> short_ones;
  for (const Idea& idea : m_open) {
    if (is_settled(idea.latest, tree)) continue;
    if (const auto proposal = retry(idea, tree, min_gain)) proposals.push_back(*proposal);
    if (fell_short(idea.latest)) short_ones.push_back(&idea);
  }
  const auto advantage = [](const Idea* idea) { return advantage_of(idea->latest); };
  std::ranges::stable_sort(short_ones, std::greater(), advantage);

  std::vector<const Idea*> bundle;
  Change bundled;
  double total = 0;
  for (const Idea* idea : short_ones) {
    if (advantage(idea) <= 0 || idea->clashes || bundled.overlaps(idea->action.change)) continue;
    bundle.push_back(idea);
    bundled.add(idea->action.change);
    total += advantage(idea);
  }
  // Halved, as they were picked for having looked good.
  if (const auto proposal = bundle.size() > 1 && total >= min_gain ? combine(bundle, total / 2) : std::nullopt)
    proposals.push_back(*proposal);

  // Someone had a reason to expect each of these to help. Playbook steps are guesses, and not worth every pairing.
  std::erase_if(short_ones, [](const Idea* idea) { return idea->action.origin == Origin::playbook; });
  short_ones.resize(std::min(short_ones.size(), k_most_paired));
  for (size_t a = 0; a < short_ones.size(); ++a) {
    for (size_t b = a + 1; b < short_ones.size(); ++b) {
      if (short_ones[a]->action.change.overlaps(short_ones[b]->action.change)) continue;
      if (const auto proposal = combine({short_ones[a], short_ones[b]}, min_gain / 8 + 1e-5))
        proposals.push_back(*proposal);
    }
  }
  return proposals;
}

}  // namespace arbor
