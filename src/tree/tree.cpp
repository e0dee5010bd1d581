#include "tree/tree.h"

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

}  // namespace

void Tree::put(Node node) {
  const auto index = static_cast<size_t>(node.id);
  if (index == m_nodes.size()) m_nodes.emplace_back();
  m_nodes.at(index) = std::move(node);
  if (m_nodes[index].ended(Reason::micro_win)) m_leaders[m_nodes[index].action.lineage->root] = m_nodes[index].id;
  if (!m_nodes[index].ended(Outcome::kept)) return;
  m_best = m_nodes[index].id;
  m_keeps = keeps_after(std::move(m_keeps), m_nodes[index]);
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
