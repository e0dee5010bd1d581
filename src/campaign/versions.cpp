#include "campaign/versions.h"

#include <fmt/core.h>

#include "base/secrets.h"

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

}  // namespace

Attempt<Candidate> changed(Candidate from, const Change& change, const Repository& repository, const Spec& spec) {
  for (const std::string& patch : change.patches) {
    const auto tree = repository.apply(from.tree, patch);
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

void publish(const Tree& tree, const Repository& repository, const Spec& spec, Header& header, Observer& observer) {
  std::string commit = header.base;
  Candidate version = tree.at(k_root).candidate;
  for (const Keep& keep : tree.keeps()) {
    version = changed(version, keep.change, repository, spec).value_or(version);
    const bool is_last = &keep == &tree.keeps().back();
    commit = repository.commit(is_last ? tree.best().candidate.tree : version.tree, commit,
                               message_for(tree.at(keep.node), keep.change));
  }
  const auto tip = repository.resolve("refs/heads/" + header.branch);
  if (tip != commit && repository.is_checked_out(header.branch)) {
    observer.on_warning(
        fmt::format("{} is checked out, so it was not moved to the best version. Switch to another branch, "
                    "and `arbor run` will move it",
                    header.branch));
    return;
  }
  if (tip && *tip != header.published && !repository.is_ancestor(*tip, commit)) {
    int number = 1;
    const auto spare = [&] { return fmt::format("{}-earlier-{}", header.branch, number); };
    while (repository.resolve("refs/heads/" + spare())) ++number;
    repository.set_branch(spare(), *tip);
    observer.on_note(fmt::format("What {} held before is now on the branch {}", header.branch, spare()));
  }
  if (tip != commit) repository.set_branch(header.branch, commit);
  header.published = commit;
}

Strings usage_of(const Setting& setting) {
  Strings parts;
  for (const auto& [toolchain, flags] : setting.flags) {
    parts.push_back(fmt::format("add after {}'s other flags: {}", toolchain,
                                replace_all(join(flags, " "), "{profile}", "PROFILE")));
  }
  if (!setting.training_flags.empty()) parts.emplace_back("PROFILE comes from a training run of bench");
  for (const auto& [name, value] : setting.env) parts.push_back(fmt::format("{}={}", name, value));
  if (!setting.preload.empty()) parts.push_back("LD_PRELOAD=" + setting.preload);
  return parts;
}

}  // namespace arbor
