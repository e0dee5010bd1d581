#include "propose/mcts/tree_search.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace arbor {
namespace {

constexpr size_t k_population = 12;
constexpr size_t k_most_recalled = 6;
constexpr size_t k_most_broken = 8;  // older ones are stale
constexpr int k_most_repairs_in_a_row = 2;
// As a game's search commits to its early moves, so that a choice costs the same however deep the tree grows.
constexpr int k_horizon = 200;
constexpr double k_weight_of_wins = 0.2;  // the rest of a value is the best level below

}  // namespace

TreeSearch::TreeSearch(const SearchSpec& spec, NodeId root, const Merit& merit, uint64_t seed)
    : m_spec(spec),
      m_branches{{.node = root, .merit = merit, .best = merit.level.value()}},
      m_indices{{root, 0}},
      m_population{0},
      m_random(seed) {}

// 1 for the best level, and a half for the middle of the population. So neither a score's unit matters, nor how far the
// search has come.
double TreeSearch::worth(double level) const {
  const double top = *at(m_population[0]).merit.level;
  const double middle = *at(m_population[m_population.size() / 2]).merit.level;
  return 1 / (1 + (top - level) / std::max(top - middle, 1e-9 * std::abs(top) + 1e-300));
}

// UCT. At each node one more child of its own competes with the children that it has, while it has fewer than the
// square root of its visits allows. That is the progressive widening.
TreeSearch::Pick TreeSearch::descend() const {
  const auto value = [&](double level, const Branch& branch) {
    return std::lerp(worth(level), (branch.wins + 0.5) / (branch.visits + 1), k_weight_of_wins);
  };
  for (int index = m_anchor;;) {
    const Branch& branch = at(index);
    const double scale = m_spec.exploration * std::sqrt(std::log(branch.visits + 1.0));
    // A kernel at its roofline has nothing left to give.
    const double promise = std::min(1.0, 0.5 + 2 * branch.merit.headroom);
    const Pick itself{index, branch.merit.level ? promise * value(*branch.merit.level, branch) : 0,
                      scale / std::sqrt(branch.expansions + 1.0)};
    const bool may_widen = branch.merit.level && branch.expansions < 1.5 * std::sqrt(branch.visits + 1.0);
    double highest = may_widen ? itself.value + itself.bonus : -HUGE_VAL;
    int chosen = index;
    for (const int candidate : branch.children) {
      const Branch& child = at(candidate);
      if (child.best == -HUGE_VAL) continue;
      const double score = value(child.best, child) + scale / std::sqrt(child.visits + 1.0);
      if (score <= highest) continue;
      highest = score;
      chosen = candidate;
    }
    if (std::exchange(index, chosen) == chosen) return itself;
  }
}

int TreeSearch::tournament() {
  std::uniform_int_distribution<size_t> place(0, m_population.size() - 1);
  return m_population[std::min(place(m_random), place(m_random))];
}

TreeSearch::Pick TreeSearch::select() {
  if (m_spec.selection == Selection::uct) return descend();
  const int branch = m_spec.selection == Selection::greedy ? m_population[0] : tournament();
  return {branch, worth(*at(branch).merit.level)};
}

// A parent or a child has little that the branch lacks.
std::optional<NodeId> TreeSearch::mate_for(int branch) {
  for (int attempt = 0; attempt < 8 && branch != 0; ++attempt) {
    const int mate = tournament();
    if (mate != 0 && mate != branch && mate != at(branch).parent && at(mate).parent != branch) return at(mate).node;
  }
  return std::nullopt;
}

// The steps that led to it, the earliest first.
std::vector<NodeId> TreeSearch::trajectory_of(int branch) const {
  std::vector<NodeId> nodes;
  for (; branch != 0 && nodes.size() < k_most_recalled; branch = at(branch).parent) nodes.push_back(at(branch).node);
  std::ranges::reverse(nodes);
  return nodes;
}

// The best, and the latest of the rest.
std::vector<NodeId> TreeSearch::children_of(int branch) const {
  std::set<int> children(at(branch).best_children.begin(), at(branch).best_children.end());
  const std::vector<int>& all = at(branch).children;
  for (auto child = all.rbegin(); child != all.rend() && children.size() < k_most_recalled; ++child)
    children.insert(*child);
  std::vector<NodeId> nodes(children.size());
  std::ranges::transform(children, nodes.begin(), [&](int child) { return at(child).node; });
  return nodes;
}

Lineage TreeSearch::ask() {
  if (m_asked < m_spec.drafts) return ask(Move::draft, at(0).node, {});
  // Where all is broken, a repair is as good a bet as a new start.
  if (!m_broken.empty() && (3 * m_repairs < m_asked || m_population.size() == 1))
    return ask(Move::repair, at(m_broken.back()).node, {});
  const Pick pick = select();
  const bool crosses = std::bernoulli_distribution(m_spec.crossover)(m_random);
  const std::optional<NodeId> mate = crosses ? mate_for(pick.branch) : std::nullopt;
  const bool is_first_wave = m_branches.size() == 1 && m_spec.drafts > 0;
  Lineage lineage = ask(is_first_wave ? Move::draft
                        : mate        ? Move::crossover
                                      : Move::mutation,
                        at(pick.branch).node, mate);
  lineage.value = pick.value;
  lineage.bonus = pick.bonus;
  return lineage;
}

Lineage TreeSearch::ask(Move move, NodeId parent, std::optional<NodeId> mate) {
  using enum MemoryMode;
  Lineage lineage{.root = at(0).node, .number = m_asked + 1, .move = move, .parent = parent, .mate = mate};
  if (move != Move::draft) lineage.memory = m_spec.memory ? *m_spec.memory : m_bandit.draw(m_random);
  if (lineage.memory == inherit || lineage.memory == combine) lineage.trajectory = trajectory_of(m_indices.at(parent));
  if (lineage.memory == compare || lineage.memory == combine) lineage.siblings = children_of(m_indices.at(parent));
  resume(lineage);
  return lineage;
}

void TreeSearch::resume(const Lineage& lineage) {
  if (!m_under_way.insert(lineage.number).second) return;
  m_asked = std::max(m_asked, lineage.number);
  const int parent = m_indices.at(lineage.parent);
  if (lineage.move == Move::repair) {
    ++m_repairs;
    std::erase(m_broken, parent);
  }
  ++at(parent).expansions;
  for (int index = parent; is_in_play(index); index = at(index).parent) ++at(index).visits;
}

void TreeSearch::rank_among(std::vector<int>& best, int branch, size_t most) const {
  const auto is_behind = [&](int other) { return at(other).merit.level < at(branch).merit.level; };
  best.insert(std::ranges::find_if(best, is_behind), branch);
  best.resize(std::min(best.size(), most));
}

void TreeSearch::adopt(NodeId node, NodeId parent, const Merit& merit) {
  const int added = static_cast<int>(m_branches.size());
  m_branches.push_back(
      {.node = node, .parent = m_indices.at(parent), .depth = at(m_indices.at(parent)).depth + 1, .merit = merit});
  m_indices[node] = added;
  at(at(added).parent).children.push_back(added);
  rank_among(at(at(added).parent).best_children, added, k_most_recalled / 2);
  if (!merit.level) return;
  for (int index = added; is_in_play(index) && at(index).best < *merit.level; index = at(index).parent)
    at(index).best = *merit.level;
  // Near copies of the best, which gain nothing, would crowd out every other line.
  if (at(added).parent != 0 && merit.level <= at(at(added).parent).merit.level) return;
  rank_among(m_population, added, k_population);
  if (m_population[0] != added) return;
  for (m_anchor = added; m_anchor != 0 && at(added).depth - at(m_anchor).depth < k_horizon;) {
    m_anchor = at(m_anchor).parent;
    at(m_anchor).best = *merit.level;
  }
}

void TreeSearch::tell(NodeId node, const Lineage& lineage, const Merit& merit) {
  resume(lineage);
  m_under_way.erase(lineage.number);
  adopt(node, lineage.parent, merit);
  Branch& branch = m_branches.back();
  branch.repairs = lineage.move == Move::repair ? at(branch.parent).repairs + 1 : 0;
  if (!merit.level && branch.repairs < k_most_repairs_in_a_row) m_broken.push_back(m_indices.at(node));
  if (m_broken.size() > k_most_broken) m_broken.pop_front();

  const bool has_improved = merit.level > at(branch.parent).merit.level;
  for (int index = branch.parent; has_improved && is_in_play(index); index = at(index).parent) ++at(index).wins;
  // Anything that runs beats a broken parent, which says little of the mode.
  if (lineage.move == Move::mutation || lineage.move == Move::crossover) m_bandit.tell(lineage.memory, has_improved);
}

void TreeSearch::tell_barren(const Lineage& lineage) {
  m_under_way.erase(lineage.number);
  if (lineage.move != Move::draft) m_bandit.tell(lineage.memory, false);
}

}  // namespace arbor
