#include "campaign/best_branch.h"

#include <fmt/core.h>

#include "base/secrets.h"
#include "exec/roots.h"
#include "source/sources.h"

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
  if (!verdict.claims.empty()) lines.insert(lines.end(), {"", "Claims:"});
  for (const Claim& claim : verdict.claims.empty() ? Claims() : all_six(verdict.claims))
    lines.push_back("  " + redacted(printable(describe(claim))));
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

void BestBranch::catch_up(const Tree& tree, const std::string& base) {
  const std::vector<Keep>& keeps = tree.keeps();
  const auto has_sources = [&](size_t i) {
    return i + 1 < keeps.size() || m_steps[i].sources == tree.best().candidate.tree;
  };
  size_t same = 0;
  while (same < std::min(keeps.size(), m_steps.size()) && m_steps[same].keep == keeps[same].node &&
         m_steps[same].change == keeps[same].change && has_sources(same))
    ++same;
  // git may have collected commits that never reached a branch.
  m_steps.resize(same > 0 && m_repository.resolve(m_steps[same - 1].commit + "^{commit}") ? same : 0);
  for (size_t i = m_steps.size(); i < keeps.size(); ++i) {
    const Candidate before{.tree = i == 0 ? tree.at(k_root).candidate.tree : m_steps.back().sources};
    Step step{keeps[i].node, keeps[i].change,
              GitSources(m_repository, m_spec).with_keep(before, keeps[i], tree).value_or(before).tree,
              message_for(tree.at(keeps[i].node), keeps[i].change)};
    if (i + 1 == keeps.size()) step.sources = tree.best().candidate.tree;
    step.commit = m_repository.commit(without_roots(step.sources, m_repository, m_spec.target.roots),
                                      i == 0 ? base : m_steps.back().commit, step.message);
    m_steps.push_back(std::move(step));
  }
}

void BestBranch::publish(const Tree& tree, Header& header, Observer& observer) {
  // No commit holds a tree together with its other roots, so git may have collected the earlier steps'.
  if (!m_spec.target.roots.empty()) m_steps.clear();
  catch_up(tree, header.base);
  move_branch(m_repository, header.branch, m_steps.empty() ? header.base : m_steps.back().commit, header.published,
              observer);

  for (const SourceRoot& root : repositories_among(m_spec.target.roots)) {
    const Repository other = open_root(root, m_repository);
    RootHistory& history = header.roots.at(root.name);
    std::string earlier = part_of(tree.at(k_root).candidate.tree, root, m_repository);
    std::string commit = history.base;
    for (const Step& step : m_steps) {
      const std::string part = part_of(step.sources, root, m_repository);
      if (part == earlier) continue;
      other.take(m_repository, part, std::exchange(earlier, part));
      commit = other.commit(part, commit, step.message);
    }
    move_branch(other, header.branch, commit, history.published, observer);
  }
}

}  // namespace arbor
