#include "source/sources.h"

#include <fmt/core.h>

#include "exec/roots.h"

namespace arbor {

Attempt<Candidate> changed(Candidate from, const Change& change, const Repository& repository, const Spec& spec) {
  for (const std::string& patch : change.patches) {
    auto tree = repository.apply(from.tree, patch);
    // One that was made in another root has that root's own paths.
    for (const SourceRoot& root : spec.target.roots) {
      if (const auto there = tree ? tree : repository.apply(from.tree, patch, root.folder())) tree = there;
    }
    if (!tree) return tl::unexpected(Failure{Reason::conflict, "the patch does not apply: " + tree.error()});
    from.tree = *tree;
  }
  for (const auto& [name, value] : change.knobs) {
    from.knobs[name] = value;
    if (const Knob* knob = spec.find_knob(name); knob == nullptr || knob->initial == value) from.knobs.erase(name);
  }
  for (const auto& [group, setting] : change.settings) from.settings[group] = setting;
  return from;
}

Attempt<Candidate> assembled(const Tree& tree, const std::vector<Keep>& keeps, const Repository& repository,
                             const Spec& spec) {
  Change all;
  for (const Keep& keep : keeps) all.add(keep.change);
  return changed(tree.at(k_root).candidate, all, repository, spec);
}

void revive(const Node& node, const Tree& tree, const Repository& repository, const Spec& spec) {
  if (!node.parent || repository.resolve(node.candidate.tree + "^{tree}")) return;
  // Copies, as a long line of ancestors may make the tree evict both.
  const Change change = node.action.change;
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization)
  const Node before = tree.at(node.ended(Outcome::kept) ? node.incumbent() : *node.parent);
  revive(before, tree, repository, spec);
  std::ignore = changed(before.candidate, change, repository, spec);
}

Strings usage_of(const Setting& setting) {
  Strings parts;
  for (const auto& [toolchain, flags] : setting.flags) {
    parts.push_back(fmt::format("add after {}'s other flags: {}", toolchain,
                                replace_all(join(flags, " "), "{profile}", "PROFILE")));
  }
  if (!setting.training_flags.empty()) parts.emplace_back("PROFILE comes from a training run of bench");
  for (const auto& [name, value] : setting.env) parts.push_back(fmt::format("{}={}", name, value));
  if (!setting.prepare.empty()) parts.push_back("first run: " + replace_all(setting.prepare, "{prepared}", "FOLDER"));
  if (!setting.args.empty())
    parts.push_back("add to the server's flags: " + replace_all(join(setting.args, " "), "{prepared}", "FOLDER"));
  if (!setting.preload.empty()) parts.push_back("LD_PRELOAD=" + setting.preload);
  return parts;
}

}  // namespace arbor
