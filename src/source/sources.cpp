#include "source/sources.h"

#include <fmt/core.h>
#include <re2/re2.h>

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

Attempt<Candidate> Sources::with_keep(const Candidate& from, const Keep& keep, const Tree& tree) const {
  auto made = changed(from, keep.change);
  const Node& node = tree.at(keep.node);
  if (made || keep.change.patches != node.action.change.patches) return made;
  // A stored patch may be one that git itself refuses, such as one with wrong line counts. What it did is still known.
  const std::string& before = tree.at(node.incumbent()).candidate.tree;
  if (!has(before) || !has(node.candidate.tree)) return made;
  Change exact = keep.change;
  exact.patches = {diff(before, node.candidate.tree)};
  return changed(from, exact);
}

Attempt<Candidate> Sources::assembled(const Tree& tree, const std::vector<Keep>& keeps) const {
  Attempt<Candidate> version = tree.at(k_root).candidate;
  for (const Keep& keep : keeps)
    version = version.and_then([&](const Candidate& from) { return with_keep(from, keep, tree); });
  return version;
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
    // As it comes from the package's own repository, or from site-packages.
    if (std::string renamed = patch;
        !applied && root.is_package &&
        RE2::GlobalReplace(&renamed, fmt::format(R"((?m)^(--- a/|\+\+\+ b/|diff --git a/){}/)", root.name),
                           "\\1" + root.folder() + "/") > 0) {
      RE2::GlobalReplace(&renamed, fmt::format(R"((?m)^(diff --git .* b/){}/)", root.name),
                         "\\1" + root.folder() + "/");
      applied = m_repository.apply(tree, renamed);
    }
  }
  return applied;
}

}  // namespace arbor
