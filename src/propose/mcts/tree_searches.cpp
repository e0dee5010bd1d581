#include "propose/mcts/tree_searches.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "propose/agent/hot_spots.h"
#include "source/sources.h"

namespace arbor {

TreeSearches::TreeSearches(const ProposerSetup& setup)
    : m_state(setup.state),
      m_sources(setup.sources),
      m_repository(setup.executor.evaluator().commands().repository()),
      m_spec(setup.spec),
      m_tree(m_state.tree()),
      m_model_pool(*setup.models),
      m_seed(setup.seed),
      m_first_new(m_tree.next_id()) {}

void TreeSearches::tell(const Node& node) {
  if (!node.action.opens_subtree() || node.was_cut_short()) return;
  m_opened.insert(node.action.kernel);
  m_subtree = node.ended(Reason::screened) ? std::optional(node.id) : std::nullopt;
}

Explorer& TreeSearches::explorer_at(NodeId root) {
  Header& header = m_state.header();
  const Baseline& baseline = root == k_root ? header.baseline : header.micro_baselines[m_tree.at(root).action.kernel];
  return m_explorers.try_emplace(root, m_spec, baseline, m_tree, m_repository, root, m_seed).first->second;
}

// One that the profile does not show may have been inlined, so it is searched last.
std::optional<std::string> TreeSearches::next_kernel() const {
  if (m_opened.size() >= m_spec.program_kernels.size()) return std::nullopt;
  const Profile profile = m_state.store().profile(m_tree.best().id).value_or(Profile{});
  std::multimap<double, std::string, std::greater<>> by_share;
  for (const KernelSpec& kernel : m_spec.program_kernels) {
    if (!m_opened.contains(kernel.name)) by_share.emplace(share_in(profile, kernel.name).value_or(0), kernel.name);
  }
  return by_share.empty() ? std::nullopt : std::optional(by_share.begin()->second);
}

// The winner's own trip to the gate needs room too.
bool TreeSearches::may_grow(const Headroom& room) {
  const TreeSearch& search = explorer_at(*m_subtree).search();
  const int expected = search.under_way() + 1;
  return search.asked() < m_spec.search.expansions && room.candidates > expected &&
         room.runs > room.runs_per_keep * (expected + 0.5);
}

std::optional<Proposal> TreeSearches::tend(const Headroom& room, bool has_writers,
                                           const std::vector<const Node*>& pending) {
  if (m_subtree) {
    const Node& leader = m_tree.leader(*m_subtree);
    m_is_winner_out = std::ranges::any_of(pending, [&](const Node* node) {
      return !node->action.lineage && node->action.sources == std::vector{leader.id};
    });
    const bool is_judged = leader.id != *m_subtree && m_tree.was_taken_up(leader.id, Origin::specialist);
    const bool goes_on =
        explorer_at(*m_subtree).search().under_way() > 0 || (has_writers && !m_has_run_dry && may_grow(room));
    if (!is_judged && (goes_on || m_is_winner_out)) return std::nullopt;
    if (!is_judged && leader.id != *m_subtree) {
      m_is_winner_out = true;
      for (const Node* node : {&m_tree.at(*m_subtree), &leader}) m_sources.revive(*node, m_tree);
      const double advantage = micro_advantage(leader, m_tree);
      const Action winner{.title = fmt::format("{}: {}", leader.action.kernel, leader.action.title),
                          .category = "kernel",
                          .origin = Origin::specialist,
                          .change = {{m_sources.diff(m_tree.at(*m_subtree).candidate.tree, leader.candidate.tree)}},
                          .sources = {leader.id},
                          .target = leader.action.kernel,
                          .summary = fmt::format("The winner of a subtree (#{}), at {} on its micro-benchmark. {}",
                                                 leader.id, format_gain(std::expm1(advantage)), leader.action.summary)};
      return Proposal{.action = winner, .is_ready = true, .score = Score{}};
    }
    m_subtree.reset();
    m_is_winner_out = m_has_run_dry = false;
  }
  const auto kernel =
      has_writers && room.candidates >= 2 && room.runs > 3 * room.runs_per_keep ? next_kernel() : std::nullopt;
  if (!kernel) return std::nullopt;
  m_opened.insert(*kernel);
  const Action opening{.title = "Search " + *kernel + " on its micro-benchmark",
                       .category = "kernel",
                       .origin = Origin::specialist,
                       .depth = Depth::verified_screen,
                       .target = *kernel,
                       .kernel = *kernel};
  return Proposal{.action = opening, .is_ready = true};
}

std::optional<Mandate> TreeSearches::next(const Headroom& room) {
  if (m_subtree && (m_is_winner_out || !may_grow(room))) return std::nullopt;
  Explorer& explorer = explorer_at(m_subtree.value_or(k_root));
  auto mandate = m_model_pool.is_replay() ? explorer.next_in(m_model_pool.recorded_subjects()) : explorer.next();
  m_has_run_dry = !mandate && explorer.search().under_way() == 0;
  if (!mandate) return std::nullopt;
  if (m_subtree || m_spec.kernel) mandate->layer = "kernel";
  const Lineage& lineage = *mandate->lineage;
  std::set<NodeId> shown{lineage.parent, lineage.mate.value_or(lineage.parent)};
  for (const NodeId step : lineage.trajectory) {
    if (m_tree.at(step).ended(Outcome::kept)) shown.insert(*m_tree.at(step).parent);
  }
  for (const NodeId node : shown) {
    // What this process has made is still there.
    if (node < m_first_new) m_sources.revive(m_tree.at(node), m_tree);
  }
  return mandate;
}

}  // namespace arbor
