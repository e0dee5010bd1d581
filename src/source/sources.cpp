#include "source/sources.h"

namespace arbor {

Attempt<Candidate> Sources::changed(Candidate from, const Change& change) const {
  for (const std::string& patch : change.patches) {
    const auto tree = apply(from.tree, patch);
    if (!tree) return tl::unexpected(Failure{Reason::conflict, "the patch does not apply: " + tree.error()});
    from.tree = *tree;
  }
  for (const auto& [name, value] : change.knobs) {
    from.knobs[name] = value;
    if (const Knob* knob = m_spec.find_knob(name); knob == nullptr || knob->initial == value) from.knobs.erase(name);
  }
  for (const auto& [group, setting] : change.settings) from.settings[group] = setting;
  return from;
}

Attempt<Candidate> Sources::assembled(const Tree& tree, const std::vector<Keep>& keeps) const {
  Change all;
  for (const Keep& keep : keeps) all.add(keep.change);
  return changed(tree.at(k_root).candidate, all);
}

void Sources::revive(const Node& node, const Tree& tree) const {
  if (!node.parent || has(node.candidate.tree)) return;
  // Copies, as reading a long line of ancestors may push both out of the tree's memory.
  const Change change = node.action.change;
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization)
  const Node before = tree.at(node.ended(Outcome::kept) ? node.incumbent() : *node.parent);
  revive(before, tree);
  std::ignore = changed(before.candidate, change);
}

tl::expected<std::string, std::string> GitSources::apply(const std::string& tree, const std::string& patch) const {
  auto applied = m_repository.apply(tree, patch);
  // One that was made in another root has that root's own paths.
  for (const SourceRoot& root : m_spec.target.roots) {
    if (const auto there = applied ? applied : m_repository.apply(tree, patch, root.folder())) applied = there;
  }
  return applied;
}

}  // namespace arbor
