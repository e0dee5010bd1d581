#include "tree/tree.h"

namespace arbor {

void Tree::put(Node node) {
  const auto index = static_cast<size_t>(node.id);
  if (index == m_nodes.size()) m_nodes.emplace_back();
  m_nodes.at(index) = std::move(node);
  if (!m_nodes[index].ended(Outcome::kept)) return;
  m_best = m_nodes[index].id;
  m_keeps = keeps_after(std::move(m_keeps), m_nodes[index]);
}

std::vector<Keep> keeps_after(std::vector<Keep> keeps, const Node& kept) {
  const Change& change = kept.action.change;
  if (kept.ended(Reason::withdrawn)) return withdraw(std::move(keeps), kept.action.sources.at(0), change);
  for (Keep& keep : keeps) {
    std::erase_if(keep.change.knobs, [&](const auto& knob) { return change.knobs.contains(knob.first); });
    std::erase_if(keep.change.settings, [&](const auto& setting) { return change.settings.contains(setting.first); });
  }
  keeps.push_back({kept.id, change});
  std::erase_if(keeps, [](const Keep& keep) { return keep.change.empty(); });
  return keeps;
}

std::vector<Keep> withdraw(std::vector<Keep> keeps, NodeId node, const Change& remainder) {
  for (Keep& keep : keeps) {
    if (keep.node == node) keep.change = remainder;
  }
  std::erase_if(keeps, [](const Keep& keep) { return keep.change.empty(); });
  return keeps;
}

}  // namespace arbor
