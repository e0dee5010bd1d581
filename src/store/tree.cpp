#include "store/tree.h"

#include <algorithm>
#include <utility>

namespace arbor {
namespace {

// Moves the knobs and settings that `other` also sets out of `change`.
Change take_overlap(Change& change, const Change& other) {
  Change taken;
  for (const auto& knob : other.knobs) taken.knobs.insert(change.knobs.extract(knob.first));
  for (const auto& setting : other.settings) taken.settings.insert(change.settings.extract(setting.first));
  return taken;
}

void add_to(Counts& counts, const Node& node) {
  constexpr size_t k_latest = 8;
  ++counts.outcomes_by_category[node.action.category].at(static_cast<size_t>(node.verdict->outcome()));
  if (node.action.change.patches.empty()) return;
  Counts::Patches& patches = counts.patches_by_target[node.action.target];
  ++patches.count;
  patches.latest.push_back(node.id);
  if (patches.latest.size() > k_latest) patches.latest.erase(patches.latest.begin());
}

// The Critic goes back to failures, and the knob model and the playbooks to their own nodes.
bool is_seldom_needed(const Node& loser) {
  const Change& change = loser.action.change;
  return loser.action.lineage || (loser.action.origin != Origin::user && !loser.failed() && !change.patches.empty() &&
                                  change.knobs.empty() && change.settings.empty());
}

}  // namespace

void Tree::put(Node node) {
  if (node.id == next_id()) m_places.push_back(&m_nodes.emplace_back());
  const Node& placed = *m_places.at(static_cast<size_t>(node.id)) = std::move(node);
  if (placed.verdict && placed.parent) add_to(m_counts, placed);
  if (!placed.action.lineage && placed.action.sources.size() == 1)
    m_taken_up.emplace(placed.action.sources[0], placed.action.origin);
  if (placed.ended(Reason::micro_win)) {
    m_leaders[placed.action.lineage->root] = placed.id;
  } else if (placed.ended(Outcome::kept)) {
    m_best = placed.id;
    m_keeps = keeps_after(std::move(m_keeps), placed);
  } else if (m_shelf && placed.verdict && is_seldom_needed(placed) && &placed == &m_nodes.back()) {
    m_losers.push_back(std::prev(m_nodes.end()));
  }
  if (m_losers.size() <= k_recalled) return;
  m_places.at(static_cast<size_t>(m_losers.front()->id)) = nullptr;
  make_room();
  m_recalled.splice(m_recalled.end(), m_nodes, m_losers.front());
  m_losers.pop_front();
}

void Tree::make_room() const {
  if (m_recalled.size() > k_recalled) m_recalled.pop_front();
}

const Node& Tree::at(NodeId id) const {
  if (const Node* node = m_places.at(static_cast<size_t>(id))) return *node;
  if (const auto recalled = std::ranges::find(m_recalled, id, &Node::id); recalled != m_recalled.end()) {
    m_recalled.splice(m_recalled.end(), m_recalled, recalled);
    return *recalled;
  }
  make_room();
  return m_recalled.emplace_back(m_shelf(id));
}

std::vector<Keep> keeps_after(std::vector<Keep> keeps, const Node& kept) {
  const Action& action = kept.action;
  // A withdrawal's sources are the keep, and then those that it restores.
  if (kept.ended(Reason::withdrawn))
    return keeps_after(std::move(keeps), Withdrawal{action.sources.at(0), action.change, action.sources.size() > 1});
  Keep latest{kept.id, action.change};
  for (Keep& keep : keeps) {
    const Change taken = take_overlap(keep.change, action.change);
    if (!taken.empty()) latest.replaced.push_back(std::make_shared<Keep>(Keep{keep.node, taken, keep.replaced}));
  }
  keeps.push_back(latest);
  std::erase_if(keeps, [](const Keep& keep) { return keep.change.empty(); });
  return keeps;
}

std::vector<Keep> keeps_after(std::vector<Keep> keeps, const Withdrawal& withdrawal) {
  const auto withdrawn = std::ranges::find(keeps, withdrawal.keep, &Keep::node);
  if (withdrawn == keeps.end()) return keeps;
  const Keep before = std::exchange(*withdrawn, {withdrawal.keep, withdrawal.remainder});
  for (size_t i = 0; withdrawal.restores && i < before.replaced.size(); ++i) {
    Keep earlier = *before.replaced[i];
    earlier.change = take_overlap(earlier.change, before.change);  // a still later keep may have taken the rest
    const auto place = std::ranges::lower_bound(keeps, earlier.node, {}, &Keep::node);
    (place->node == earlier.node ? place : keeps.insert(place, {earlier.node, {}, earlier.replaced}))
        ->change.add(earlier.change);
  }
  std::erase_if(keeps, [](const Keep& keep) { return keep.change.empty(); });
  return keeps;
}

}  // namespace arbor
