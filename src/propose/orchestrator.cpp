#include "propose/orchestrator.h"

#include <algorithm>

#include "stats/limits.h"
#include "store/traits.h"

namespace arbor {

Orchestrator::Orchestrator(const Spec& spec, const Baseline& baseline, const Tree& tree, const RootCauses& causes,
                           const SharedCauses& shared_causes, std::optional<PlaybookSpecialist> specialist,
                           uint64_t seed)
    : m_spec(spec),
      m_baseline(baseline),
      m_tree(tree),
      m_causes(causes),
      m_shared_causes(shared_causes),
      m_specialist(std::move(specialist)),
      m_ideas(spec.serve.has_value()),
      m_knobs(spec, baseline, limits_in_units(spec.objective, baseline), seed),
      m_scorer(spec.search.exploration) {}

void Orchestrator::advise(const Advice& advice) {
  m_advice = advice;
  m_knobs.advise(advice);
  m_scorer.start_from(advice.odds);
}

void Orchestrator::consider(const Profile& profile) {
  if (m_specialist) m_steps = m_specialist->offers(profile, m_tree.best().candidate.settings);
  for (Proposal& step : m_steps) {
    const auto prior = m_advice.steps.find(step.action.change.settings.begin()->second.id);
    if (prior != m_advice.steps.end() && step.action.change.settings.size() == 1)
      step.gain = std::lerp(step.gain, std::max(prior->second.advantage, 0.0), prior->second.trust);
  }
  // A playbook that the user names is tried whatever it did before.
  if (m_spec.search.playbooks) return;
  std::erase_if(m_steps, [&](const Proposal& step) {
    return is_forbidden(traits_of({}, step.action.change.settings), m_advice.crashes);
  });
}

std::optional<Choice> Orchestrator::choose_among(const std::vector<Proposal>& offers, double gap) {
  catch_up();
  return m_scorer.choose(offers, gap);
}

void Orchestrator::catch_up() {
  for (; m_unseen < m_tree.next_id() && m_tree.at(m_unseen).verdict; ++m_unseen) {
    const Node& node = m_tree.at(m_unseen);
    if (node.is_side_branch()) continue;
    m_ideas.tell(node);
    m_knobs.tell(node, m_tree);
    if (!node.action.lineage) m_scorer.tell(node);
    m_probes += node.action.category == "diagnosis" ? 1 : 0;
    for (const NodeId source : node.action.sources) m_cures.erase(source);
    if (!m_specialist || !node.ended(Outcome::crashed)) continue;
    if (auto cures = m_specialist->cures(node); !cures.empty()) m_cures[node.id] = std::move(cures);
  }
}

// The crash has left a constraint on the very setting that a cure is for. A clean run will lift it.
void Orchestrator::add_cures(std::vector<Proposal>& offers) const {
  for (const auto& [node, cures] : m_cures) {
    const auto next = std::ranges::find_if(
        cures, [&](const Proposal& cure) { return !m_ideas.was_tried(cure.action.change) && is_open(cure, false); });
    if (next != cures.end()) offers.push_back(*next);
  }
}

bool Orchestrator::is_open(const Proposal& offer, bool heeds_constraints) const {
  const Change& change = offer.action.change;
  const Candidate& best = m_tree.best().candidate;
  return is_applicable(change, best, m_spec) && (m_specialist || (change.patches.empty() && change.settings.empty())) &&
         !(heeds_constraints && is_forbidden(traits_after(change, best, m_spec), m_tree.constraints()));
}

std::optional<Choice> Orchestrator::choose(const Room& room, double gap, const std::vector<const Node*>& pending) {
  catch_up();
  m_knobs.expect(pending);
  const auto is_pending = [&](const Proposal& offer) {
    return std::ranges::any_of(pending, [&](const Node* node) { return node->action.change == offer.action.change; });
  };
  std::vector<Proposal> offers = m_ideas.offers(m_tree, std::log1p(m_spec.objective.min_gain));

  std::ranges::copy_if(m_steps, std::back_inserter(offers),
                       [&](const Proposal& step) { return !m_ideas.was_tried(step.action.change); });
  if (const auto retry = m_shared_causes.retry()) offers.push_back(*retry);
  std::erase_if(offers, [&](const Proposal& offer) { return !is_open(offer); });
  add_cures(offers);
  std::erase_if(offers, is_pending);
  for (Proposal& offer : offers) {
    offer.cost = builds_needed(offer.action.change, m_tree.best().candidate) * m_baseline.build_seconds +
                 m_baseline.check_seconds + m_baseline.accuracy_seconds + room.gate_runs * m_baseline.run_seconds;
  }
  // What does not fit in the time that is left must not hide what does.
  const auto fits = [&](const Proposal& offer) { return offer.cost <= room.runs * m_baseline.run_seconds; };
  if (std::ranges::any_of(offers, fits)) std::erase_if(offers, std::not_fn(fits));
  // Another gate must not use up the room that a winner among the knobs needs.
  Room after_another = room;
  for (double* runs : {&after_another.runs, &after_another.screens})
    *runs -= 2 * (room.gate_runs + m_baseline.build_seconds / m_baseline.run_seconds);
  auto knobs = m_knobs.ask(m_tree, offers.empty() ? room : after_another);
  if (!offers.empty() && knobs && after_another.runs < room.gate_runs) {
    if (knobs->action.depth == Depth::gate) knobs = m_knobs.ask(m_tree, room);
    if (knobs) knobs->urgent = true;
  }
  if (knobs) offers.push_back(*knobs);

  // A diagnosis pays only through later candidates, and must not crowd them out.
  const bool affords_probe = room.candidates > 2 && room.screens > 2 && room.runs > 1.5 * room.gate_runs &&
                             m_probes < 8 + m_tree.next_id() / 5;
  if (auto probe = affords_probe ? m_causes.probe(m_tree) : std::nullopt) {
    probe->cost = m_baseline.run_seconds;
    if (!is_pending(*probe)) offers.push_back(*probe);
  }
  return m_scorer.choose(offers, gap);
}

}  // namespace arbor
