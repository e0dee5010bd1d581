#include "propose/orchestrator.h"

#include <algorithm>

#include "evaluate/claims.h"
#include "store/traits.h"

namespace arbor {

void Orchestrator::catch_up() {
  const Tree& tree = m_state.tree();
  for (; m_untold < tree.next_id() && tree.at(m_untold).verdict; ++m_untold) {
    m_scorer.tell(tree.at(m_untold));
    for (const auto& proposer : m_proposers) proposer->tell(tree.at(m_untold));
  }
}

void Orchestrator::consider(const Profile& profile) {
  for (const auto& proposer : m_proposers) proposer->consider(profile);
}

bool Orchestrator::is_open(const Proposal& proposal) const {
  const Spec& spec = m_state.spec();
  const Tree& tree = m_state.tree();
  const Change& change = proposal.action.change;
  if (std::ranges::any_of(m_executor.pending(), [&](const Node* node) { return node->action.change == change; }))
    return false;
  if (proposal.tests_constraint) return true;
  const bool is_guarded = (change.patches.empty() && change.settings.empty()) ||
                          !lack_of_guard(spec, m_state.baseline(), ChangeKind::built_in_step);
  return is_guarded && is_applicable(change, tree.best().candidate, spec) &&
         !is_forbidden(traits_after(change, tree.best().candidate, spec), tree.constraints());
}

Proposal Orchestrator::best_of(std::vector<Proposal> proposals, const Headroom& room) {
  constexpr size_t k_most_shown = 12;
  const Baseline& baseline = m_state.baseline();
  const auto usual_cost = [&](const Proposal& proposal) {
    return builds_needed(proposal.action.change, m_state.tree().best().candidate) * baseline.build_seconds +
           baseline.check_seconds + baseline.accuracy_seconds + room.runs_per_keep * m_state.budget().run_seconds();
  };
  // What does not fit in the time that is left must not hide what does.
  const auto fits = [&](const Proposal& proposal) {
    return usual_cost(proposal) <= room.runs * m_state.budget().run_seconds();
  };
  if (std::ranges::any_of(proposals, [&](const Proposal& proposal) { return !proposal.cost && fits(proposal); }))
    std::erase_if(proposals, [&](const Proposal& proposal) { return !proposal.cost && !fits(proposal); });
  for (Proposal& proposal : proposals) proposal.cost = proposal.cost.value_or(usual_cost(proposal));

  proposals = m_scorer.rank(std::move(proposals), m_state.budget().gap());
  std::vector<Prospect> passed_over;
  for (size_t i = 1; i < std::min(proposals.size(), k_most_shown + 1); ++i)
    passed_over.push_back({proposals[i].action.title, proposals[i].action.category, *proposals[i].score});
  m_state.set_prospects(std::move(passed_over));
  return proposals.front();
}

std::optional<Proposal> Orchestrator::pick() {
  catch_up();
  Headroom room = m_state.budget().headroom(m_executor.backlog());
  std::vector<Proposal> proposals;
  for (size_t index = 0; index < m_proposers.size(); ++index) {
    for (Proposal& proposal : m_proposers[index]->propose(room)) {
      if (proposal.is_ready) {
        m_state.set_prospects({});
        return proposal;
      }
      proposal.proposer = index;
      if (is_open(proposal)) proposals.push_back(std::move(proposal));
    }
    const auto spare = m_proposers[index]->spare(room);
    if (!spare || (!m_executor.pending().empty() && !spare->allows_a_keep())) return std::nullopt;
    room = *spare;
    room.has_rivals = !proposals.empty();
  }
  if (proposals.empty()) return std::nullopt;
  const Proposal best = best_of(std::move(proposals), room);
  return m_proposers[best.proposer]->confirm(best) ? best : pick();
}

bool Orchestrator::wait() {
  return std::ranges::count_if(m_proposers, [](const auto& proposer) { return proposer->wait(); }) > 0;
}

std::optional<Stop> Orchestrator::reason_to_stop(bool is_idle) {
  for (const auto& proposer : m_proposers) {
    if (auto stop = proposer->reason_to_stop(is_idle)) return stop;
  }
  return std::nullopt;
}

}  // namespace arbor
