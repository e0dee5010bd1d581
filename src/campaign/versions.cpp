#include "campaign/versions.h"

#include <fmt/core.h>

#include "base/secrets.h"
#include "exec/roots.h"

namespace arbor {
namespace {

std::string message_for(const Node& node, const Change& change) {
  Strings lines{redacted(excerpt(node.action.title, 200)), ""};
  if (!change.knobs.empty()) lines.push_back("Knobs: " + printable(describe(change.knobs)));
  for (const auto& [group, setting] : change.settings) lines.push_back("Setting: " + join(usage_of(setting), "; "));
  if (!node.action.summary.empty()) lines.insert(lines.begin() + 2, {redacted(node.action.summary), ""});
  const Verdict& verdict = *node.verdict;
  if (verdict.effect) lines.push_back(fmt::format("Gain: {} over the version before it", describe(*verdict.effect)));
  lines.push_back(fmt::format("Evidence: node {}, {}", node.id, verdict.explanation()));
  return join(lines, "\n") + "\n";
}

void move_branch(const Repository& repository, const std::string& branch, const std::string& commit,
                 std::string& published, Observer& observer) {
  const auto tip = repository.resolve("refs/heads/" + branch);
  if (tip != commit && repository.is_checked_out(branch)) {
    observer.on_warning(
        fmt::format("{} is checked out in {}, so it was not moved to the best version. Switch to another branch, "
                    "and `arbor run` will move it",
                    branch, repository.root().filename().string()));
    return;
  }
  if (tip && *tip != published && !repository.is_ancestor(*tip, commit)) {
    int number = 1;
    const auto spare = [&] { return fmt::format("{}-earlier-{}", branch, number); };
    while (repository.resolve("refs/heads/" + spare())) ++number;
    repository.set_branch(spare(), *tip);
    observer.on_note(fmt::format("What {} held before is now on the branch {}", branch, spare()));
  }
  if (tip != commit) repository.set_branch(branch, commit);
  published = commit;
}

}  // namespace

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
  // Copies, as a long line of ancestors may put both back on the tree's shelf.
  const Change change = node.action.change;
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization)
  const Node before = tree.at(node.ended(Outcome::kept) ? node.incumbent() : *node.parent);
  revive(before, tree, repository, spec);
  std::ignore = changed(before.candidate, change, repository, spec);
}

void publish(const Tree& tree, const Repository& repository, const Spec& spec, Header& header, Observer& observer) {
  std::vector<std::pair<std::string, std::string>> steps;  // each one's tree and message
  Candidate version = tree.at(k_root).candidate;
  for (const Keep& keep : tree.keeps()) {
    version = changed(version, keep.change, repository, spec).value_or(version);
    steps.emplace_back(&keep == &tree.keeps().back() ? tree.best().candidate.tree : version.tree,
                       message_for(tree.at(keep.node), keep.change));
  }
  std::string commit = header.base;
  for (const auto& [sources, message] : steps)
    commit = repository.commit(without_roots(sources, repository, spec.target.roots), commit, message);
  move_branch(repository, header.branch, commit, header.published, observer);

  for (const SourceRoot& root : spec.target.roots) {
    const Repository other = open_root(root, repository);
    RootHistory& history = header.roots.at(root.name);
    std::string earlier = part_of(tree.at(k_root).candidate.tree, root, repository);
    commit = history.base;
    for (const auto& [sources, message] : steps) {
      const std::string part = part_of(sources, root, repository);
      if (part == earlier) continue;
      other.take(repository, part, std::exchange(earlier, part));
      commit = other.commit(part, commit, message);
    }
    move_branch(other, header.branch, commit, history.published, observer);
  }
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
