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
bool is_seldom_needed(const Node& node) {
  if (!node.verdict || node.ended(Outcome::kept) || node.ended(Reason::micro_win)) return false;
  const Change& change = node.action.change;
  return node.action.lineage || (node.action.origin != Origin::user && !node.failed() && !change.patches.empty() &&
                                 change.knobs.empty() && change.settings.empty());
}

}  // namespace

void Tree::put(Node node) {
  if (node.id == next_id()) {
    m_places.push_back(&m_nodes.emplace_back());
    if (m_load && m_nodes.size() > k_cached) evict();
  }
  const Node& placed = *m_places.at(static_cast<size_t>(node.id)) = std::move(node);
  if (placed.verdict && placed.parent) add_to(m_counts, placed);
  if (!placed.action.lineage && placed.action.sources.size() == 1)
    m_taken_up.emplace(placed.action.sources[0], placed.action.origin);
  if (placed.ended(Reason::micro_win)) {
    m_leaders[placed.action.lineage->root] = placed.id;
  } else if (placed.ended(Outcome::kept)) {
    m_best = placed.id;
    m_keeps = keeps_after(std::move(m_keeps), placed);
  }
}

void Tree::evict() {
  const auto old = std::prev(m_nodes.end(), k_cached + 1);
  if (!is_seldom_needed(*old)) return;
  m_places.at(static_cast<size_t>(old->id)) = nullptr;
  m_cache.splice(m_cache.begin(), m_nodes, old);
  if (m_cache.size() > k_cached) m_cache.pop_back();
}

const Node& Tree::at(NodeId id) const {
  if (const Node* node = m_places.at(static_cast<size_t>(id))) return *node;
  auto cached = std::ranges::find(m_cache, id, &Node::id);
  if (cached == m_cache.end()) cached = m_cache.insert(cached, m_load(id));
  m_cache.splice(m_cache.begin(), m_cache, cached);
  if (m_cache.size() > k_cached) m_cache.pop_back();
  return *cached;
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
