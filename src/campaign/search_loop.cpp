#include "campaign/search_loop.h"

#include "base/error.h"
#include "base/interrupt.h"
#include "base/units.h"
#include "campaign/closing_proof.h"
#include "campaign/pacing.h"
#include "campaign/profiling.h"
#include "campaign/stability.h"
#include "campaign/steering.h"
#include "executor/slurm/slurm_executor.h"
#include "propose/agent/agent_proposer.h"
#include "propose/orchestrator.h"
#include "propose/playbooks/playbook_proposer.h"
#include "source/sources.h"

namespace arbor {
namespace {

// Its end cancels the tasks and the jobs that are under way.
class SearchLoop {
 public:
  SearchLoop(Session& session, const Configuration& configuration, const ModelPool& model_pool, uint64_t seed);
  Stop run();

 private:
  // Each returns nothing if the search goes on.
  std::optional<Stop> step();
  std::optional<Stop> step_by_rules();
  std::optional<Stop> step_with_crew(AgentProposer& crew);
  std::optional<Stop> attempt(const Choice& choice);
  std::optional<Stop> heed_user();

  bool gives_up_on(const Action& action);
  void look_at_best();
  bool is_target_proven();
  // Call before anything that may be timed: outside agents then stand still.
  void pause_agents() {
    if (m_crew) m_crew->pause_agents();
  }

  Session& m_session;
  CampaignState& m_state;
  Campaign& m_bench;
  const Tree& m_tree;
  const Spec& m_spec;
  Orchestrator m_orchestrator;
  Stability m_stability;
  JobQueue m_jobs;
  Pacing m_pacing;
  NodeId m_profiled = -1;
  std::optional<AgentProposer> m_crew;
};

Stop SearchLoop::run() {
  m_pacing.warn_of_a_small_budget();
  m_pacing.reserve_for_proof();
  m_bench.settle_unfinished(true);

  std::optional<Stop> stop;
  while (!stop) stop = step();
  if (m_crew) m_crew->take_verdicts();
  return *stop;
}

std::optional<Stop> SearchLoop::step() {
  // 1. Take in what has happened since the last step.
  if (auto stop = heed_user()) return stop;
  m_jobs.collect();
  enforce_constraints(m_bench);  // a job may be older than a constraint
  m_session.memory().catch_up(false);

  // 2. See whether it is over.
  if (is_target_proven())
    return Stop{"target", fmt::format("the target of {} is reached", format_gain(*m_spec.objective.target))};
  if (auto stop = m_pacing.catch_up(m_orchestrator.promise())) return stop;
  m_pacing.reserve_for_proof();
  const Room room = m_pacing.room();
  if (auto stop = m_stability.review(std::min(room.runs, room.candidates))) return stop;

  // 3. Profile a new best version, which opens new actions.
  if (m_profiled != m_tree.best().id) look_at_best();

  // 4. Choose an action, and send it through the gate.
  if (const auto again = m_jobs.is_empty() ? second_chance(m_state.header().pardoned, m_tree, m_spec) : std::nullopt)
    return attempt({*again});
  return m_crew ? step_with_crew(*m_crew) : step_by_rules();
}

// Old patches that clash with a keep or with each other would use up the budget's candidates, and teach nothing.
bool SearchLoop::gives_up_on(const Action& action) {
  if (action.lineage || (action.origin != Origin::retry && action.origin != Origin::bundle)) return false;
  Attempt<Candidate> version = m_tree.best().candidate;
  for (const std::string& patch : action.change.patches) {
    version = changed(*version, {.patches = {patch}}, m_session.project().repository(), m_spec);
    if (!version) return m_orchestrator.give_up(action.change, patch);
  }
  return false;
}

std::optional<Stop> SearchLoop::step_by_rules() {
  if (m_pacing.has_place()) {
    if (const auto choice = m_orchestrator.choose(m_pacing.room(), m_pacing.gap(), m_jobs.pending()))
      return attempt(*choice);
  }
  return m_jobs.wait() ? std::nullopt : std::optional(m_pacing.nothing_left(false));
}

// A change that a specialist has finished goes first. While they think, the rules have the gate.
std::optional<Stop> SearchLoop::step_with_crew(AgentProposer& crew) {
  crew.tend();
  if (crew.doubts_best()) {
    pause_agents();
    m_stability.soak(true);
  }
  if (m_profiled != m_tree.best().id) return std::nullopt;
  if (auto stop = crew.out_of_money()) return stop;
  if (m_jobs.is_full() && m_jobs.wait()) return std::nullopt;

  Turns& turns = crew.turns();
  const auto take_turn = [&](Turns::Party party, const Choice& choice) {
    const double start = m_state.meter().now();
    auto stop = attempt(choice);
    turns.note(party, m_state.meter().now() - start);
    return stop;
  };
  if (const auto change = crew.next_change(m_pacing.room(), m_jobs.pending()))
    return take_turn(Turns::Party::agents, *change);
  if (!turns.are_rules_due(m_tree.best().id)) crew.dispatch(m_pacing.room(), m_pacing.gap());
  if (const auto spare = m_pacing.has_place() ? crew.room_for_rules(m_pacing.room()) : std::nullopt) {
    if (const auto choice = m_orchestrator.choose(*spare, m_pacing.gap(), m_jobs.pending()))
      return take_turn(Turns::Party::rules, *choice);
    turns.note_rules_are_idle(m_tree.best().id);
    crew.dispatch(m_pacing.room(), m_pacing.gap());
  }

  const bool has_jobs = m_jobs.wait();
  m_jobs.spare_node();
  if (crew.wait() || has_jobs) return std::nullopt;
  return crew.lacks_room() ? m_pacing.out_of_room() : crew.reason_to_be_idle().value_or(m_pacing.nothing_left(true));
}

std::optional<Stop> SearchLoop::attempt(const Choice& choice) {
  if (auto stop = m_pacing.stop_before(choice.action)) return stop;
  if (gives_up_on(choice.action)) return std::nullopt;
  m_state.set_prospects(choice.passed_over);
  m_pacing.lend_to(choice.action);
  if (m_spec.cluster) {
    m_jobs.submit(choice, m_pacing.room());
    return std::nullopt;
  }
  pause_agents();
  m_state.heed_stop(true);
  const NodeId node = m_bench.attempt(choice.action, choice.score);
  m_state.heed_stop(false);
  const bool ran_out = m_tree.at(node).ended(Reason::out_of_budget) && !m_state.is_told_to_stop();
  return ran_out ? m_pacing.out_of_room() : std::nullopt;
}

// Serves the inbox, and stands still for as long as the campaign is paused.
std::optional<Stop> SearchLoop::heed_user() {
  while (m_state.is_paused() || !m_state.store().inbox().requests().empty()) {
    const Strings hints = m_state.header().hints;
    pause_agents();
    m_session.serve_inbox();
    if (m_crew && hints != m_state.header().hints) m_crew->heed_hint();
    if (m_state.is_told_to_stop()) {
      m_session.serve_inbox(true);
      m_state.set_paused(false);
      return stopped_by_user();
    }
    m_jobs.spare_node();
    if (m_state.is_paused()) pause_for(0.2);
  }
  return std::nullopt;
}

void SearchLoop::look_at_best() {
  pause_agents();
  const Profile profile = profile_of_best(m_bench, m_state);
  // The first profile is a part of what the knowledge base knows a campaign by.
  if (std::exchange(m_profiled, m_tree.best().id) < k_root) {
    m_session.memory().enrol(m_bench.original().build->compilation.toolchains);
    const Recollection recollection = m_session.memory().recall();
    m_orchestrator.advise(recollection.advice);
    if (m_crew) m_crew->advise(recollection.lessons);
  }
  m_orchestrator.consider(profile);
  if (m_crew) m_crew->consider(profile);
}

bool SearchLoop::is_target_proven() {
  const auto& target = m_spec.objective.target;
  if (!target || m_tree.keeps().empty() || m_pacing.gap() > 1e-9) return false;
  const auto& proof = m_state.header().proof;
  if (!proof || proof->node != m_tree.best().id) {
    pause_agents();
    prove(m_bench, m_state);
  }
  if (!proof->proven) return false;
  const Effect& effect = *proof->effect;
  return (effect.is_difference ? effect.low * effect.advantage / effect.value : effect.low) >= *target - 1e-9;
}

SearchLoop::SearchLoop(Session& session, const Configuration& configuration, const ModelPool& model_pool, uint64_t seed)
    : m_session(session),
      m_state(session.state()),
      m_bench(session.bench()),
      m_tree(m_state.tree()),
      m_spec(configuration.spec),
      m_orchestrator(m_spec, m_bench.rig().baseline, m_tree, m_bench.constraints().causes(),
                     m_bench.constraints().shared_causes(), playbook_specialist_for(session, configuration), seed),
      m_stability(m_bench, m_state, session.project().folder()),
      m_jobs(session),
      m_pacing(m_spec, m_state, m_jobs) {
  if (m_spec.search.policy == Policy::mcts && !m_spec.team.writes_code())
    m_state.warn("the MCTS policy needs a writer, so only knobs and playbooks are tried. Add [model] or [agent]");
  if (!m_spec.team.writes_code() || m_bench.rig().baseline.is_rough) return;
  if (const auto lack = m_bench.lack_of_guard(ChangeKind::source)) {
    m_state.warn(*lack);
  } else if (m_spec.target.edit.empty()) {
    m_state.warn("no source may change, so no model or agent is used. List what may, in edit under [target]");
  } else {
    m_crew.emplace(session, model_pool, m_orchestrator, seed);
  }
}

}  // namespace

Stop search_and_prove(Session& session, const Configuration& configuration, const ModelPool& model_pool,
                      uint64_t seed) {
  CampaignState& state = session.state();
  const Tree& tree = state.tree();
  // A resume must not repeat the choices of the run before it.
  Stop stop = SearchLoop(session, configuration, model_pool, seed + static_cast<uint64_t>(tree.next_id())).run();
  state.set_prospects({});

  // A constraint that arrives during the proof may change what is to be proven.
  for (NodeId proven = -1; proven != tree.best().id; session.serve_inbox(true)) {
    if (needs_proof(session.bench(), state)) prove(session.bench(), state);
    proven = tree.best().id;
  }
  if (stop.code == "model" || stop.code == "disk")
    throw Error(Fault::machine, "{}. Nothing is lost: once that is put right, `arbor run` goes on", stop.text);
  return stop;
}

}  // namespace arbor
