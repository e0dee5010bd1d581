#include "propose/mcts/explorer.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "propose/agent/patches.h"

namespace arbor {
namespace {

size_t hash_of(const std::string& code) {
  return std::hash<std::string>()(code);
}

}  // namespace

Explorer::Explorer(const Spec& spec, const Baseline& baseline, const Tree& tree, const Repository& repository,
                   NodeId root, uint64_t seed)
    : m_tree(tree),
      m_repository(repository),
      m_root(tree.at(root)),
      m_objective(root == k_root ? spec.objective : micro_objective()),
      m_compares_values(baseline.is_difference || baseline.spread == 0),
      m_codes{{hash_of(digest("")), 0}},
      m_nodes{root},
      m_search(spec.search, root, merit_of(m_root), seed),
      m_unseen(root + 1) {
  m_levels[root] = merit_of(m_root).level.value();
}

Merit Explorer::merit_of(const Node& node) const {
  const Verdict& verdict = *node.verdict;
  const double headroom = verdict.roofline ? std::max(1 - verdict.roofline->share, 0.0) : 1;
  if (node.ended(Reason::withdrawn)) return {m_levels.at(node.incumbent())};
  const bool is_sound =
      verdict.verified && !node.failed() && !node.ended(Reason::limit_broken) && !node.ended(Reason::implausible);
  if (!is_sound || !verdict.metrics.contains(m_objective.metric)) return {};
  const double sign = m_objective.goal == Goal::max ? 1 : -1;
  const double value = verdict.metrics.at(m_objective.metric);
  if (m_compares_values) return {sign * value, headroom};
  if (&node == &m_root) return {0, headroom};
  const double other = verdict.incumbent_metrics.at(m_objective.metric);
  const double advantage = verdict.effect           ? verdict.effect->advantage
                           : value > 0 && other > 0 ? sign * std::log(value / other)
                                                    : sign * (value - other) / std::max(std::abs(other), 1e-300);
  return {m_levels.at(node.incumbent()) + advantage, headroom};
}

TreeSearch& Explorer::search() {
  for (; m_unseen < m_tree.next_id() && m_tree.at(m_unseen).verdict; ++m_unseen) {
    const Node& node = m_tree.at(m_unseen);
    const auto& lineage = node.action.lineage;
    const bool is_own = lineage && lineage->root == m_root.id && !node.was_cut_short();
    if (!is_own && !(m_root.id == k_root && node.ended(Outcome::kept))) continue;
    const Merit merit = merit_of(node);
    if (merit.level && (node.ended(Outcome::kept) || node.ended(Reason::micro_win))) m_levels[node.id] = *merit.level;
    if (!is_own) {
      m_search.adopt(node.id, *node.parent, merit);
      continue;
    }
    m_search.tell(node.id, *lineage, merit);
    m_codes[hash_of(lineage->code)] = lineage->number;
    m_nodes.resize(std::max(m_nodes.size(), static_cast<size_t>(lineage->number) + 1));
    m_nodes[static_cast<size_t>(lineage->number)] = node.id;
  }
  return m_search;
}

std::optional<NodeId> Explorer::node_of(int number) const {
  return number < std::ssize(m_nodes) ? m_nodes.at(static_cast<size_t>(number)) : std::nullopt;
}

std::string Explorer::prefix_of(int number) const {
  return fmt::format("Expansion {}{}: ", number, m_root.action.kernel.empty() ? "" : " of " + m_root.action.kernel);
}

// A recording knows a task by its title, so that names the parents, and by numbers that are the same in a replay.
Mandate Explorer::mandate_for(const Lineage& lineage) const {
  const auto number_of = [&](NodeId node) {
    const auto& own = m_tree.at(node).action.lineage;
    return own ? own->number : 0;
  };
  std::string title = prefix_of(lineage.number) + name_of(lineage.move);
  if (lineage.move != Move::draft) title += fmt::format(" of {}", number_of(lineage.parent));
  if (lineage.mate) title += fmt::format(" and {}", number_of(*lineage.mate));
  return {.title = title, .target = m_root.action.kernel, .lineage = lineage};
}

Mandate Explorer::next() {
  return mandate_for(search().ask());
}

std::optional<Mandate> Explorer::next_in(const Strings& subjects) {
  const std::string prefix = prefix_of(search().asked() + 1);
  const auto subject = std::ranges::find_if(subjects, [&](const std::string& text) { return contains(text, prefix); });
  if (subject == subjects.end()) return std::nullopt;
  int parent = 0;
  int mate = 0;
  RE2::PartialMatch(*subject, R"(: \w+ of (\d+))", &parent);
  RE2::PartialMatch(*subject, R"( and (\d+)$)", &mate);
  const bool are_there = node_of(parent) && node_of(mate);
  if (!are_there && m_search.under_way() > 0) return std::nullopt;
  Move move = Move::draft;
  for (const Move other : {Move::mutation, Move::crossover, Move::repair}) {
    if (are_there && contains(*subject, prefix + name_of(other))) move = other;
  }
  Mandate mandate = mandate_for(m_search.ask(move, node_of(are_there ? parent : 0).value(),
                                             move == Move::crossover ? node_of(mate) : std::nullopt));
  mandate.title = subject->substr(subject->find(prefix));
  return mandate;
}

void Explorer::resume(const Lineage& lineage) {
  search().resume(lineage);
  if (!lineage.code.empty()) m_codes.try_emplace(hash_of(lineage.code), lineage.number);
}

std::string Explorer::digest_of(const std::string& sources) const {
  std::string text;
  for (const FileChange& change : m_repository.changes(m_root.candidate.tree, sources)) {
    const auto code = [&](const std::string& blob) { return code_in(change.path, m_repository.blob(blob)); };
    const std::string after = change.mode.starts_with("100") ? code(change.blob) : change.mode + change.blob;
    if (change.earlier_blob.empty() || after != code(change.earlier_blob)) text += change.path + '\0' + after + '\0';
  }
  return digest(text);
}

tl::expected<Lineage, std::string> Explorer::admit(Lineage lineage, const std::string& sources) {
  search();
  lineage.code = digest_of(sources);
  const auto [first, is_new] = m_codes.try_emplace(hash_of(lineage.code), lineage.number);
  if (is_new) return lineage;
  const auto twin = node_of(first->second);
  return tl::unexpected("but for comments, its code is that of " +
                        (twin ? fmt::format("#{}", *twin) : fmt::format("expansion {}", first->second)));
}

double micro_advantage(const Node& leader, const Tree& tree) {
  double advantage = 0;
  for (const Node* node = &leader; node->action.lineage; node = &tree.at(node->incumbent()))
    advantage += node->verdict->effect->advantage;
  return advantage;
}

}  // namespace arbor
