#include "propose/agent/agent_proposer.h"

#include <fmt/format.h>

#include <algorithm>

#include "propose/agent/planner.h"

namespace arbor {
namespace {

constexpr int k_most_barren = 8;

int seats_for(Session& session) {
  const Spec& spec = session.spec();
  if (spec.team.agent && !spec.sandbox.enabled) return 1;
  return static_cast<int>(spec.search.specialists.value_or(spec.team.agent ? 2 : 3));
}

}  // namespace

AgentProposer::AgentProposer(Session& session, const ModelPool& model_pool, Orchestrator& orchestrator, uint64_t seed)
    : m_session(session),
      m_state(session.state()),
      m_model_pool(model_pool),
      m_orchestrator(orchestrator),
      m_has_agent(session.spec().team.agent.has_value()),
      m_seats(seats_for(session)),
      m_searches(session, model_pool, seed),
      m_board(session, model_pool, m_searches),
      m_turns(session.spec()),
      m_runner(session, model_pool, m_board, static_cast<size_t>(m_seats) + 1) {}

void AgentProposer::consider(const Profile& profile) {
  BriefContext& context = m_runner.assignments().context();
  context.first_profile = m_state.store().profile(k_root).value_or(Profile{});
  context.look_at(profile);
}

int AgentProposer::expected_changes() const {
  return m_runner.count(Duty::write, {Stage::working, Stage::in_review, Stage::ready});
}

bool AgentProposer::has_agents_at_work() const {
  return m_has_agent && m_runner.count(Duty::write, {Stage::working}) > 0;
}

void AgentProposer::plan() {
  const auto planning =
      std::ranges::find_if(m_board.open(), [](const auto& entry) { return entry.second.duty == Duty::plan; });
  const bool is_planning = planning != m_board.open().end();
  if (is_planning && !(m_has_agent && m_runner.is_overdue(planning->second))) return;
  if (is_planning || m_model_pool.client_for(Duty::plan) == nullptr || m_runner.is_down({.duty = Duty::plan}) ||
      m_runner.has_plan_failed()) {
    const auto free_seats = static_cast<size_t>(
        std::max((m_seats - m_runner.count(Duty::write, {Stage::working})) / std::max(m_model_pool.racers(), 1), 1));
    for (const Mandate& mandate : plan_by_rules(m_runner.assignments().present_context(), free_seats))
      m_board.propose(mandate);
    return;
  }
  // Asking again is worth its tokens once the last plan has had its verdicts, or nearly all of them and a keep. A
  // recorded plan may build on any earlier change, so it waits for all.
  const std::pair now(m_state.tree().best().id, m_board.closed_writers());
  const bool is_settled = expected_changes() + m_runner.count(Duty::diagnose, {Stage::working}) == 0;
  const bool has_news = m_planned_at && m_planned_at->first != now.first && m_planned_at->second != now.second &&
                        2 * expected_changes() < m_seats;
  const bool is_due = m_planned_at != now && (is_settled || (has_news && !m_model_pool.is_replay()));
  if (!std::exchange(m_has_new_hint, false) && !is_due) return;
  m_planned_at = now;
  m_runner.launch(
      {.duty = Duty::plan, .mandate = {.title = fmt::format("Plan {}", m_state.store().task_count(Duty::plan) + 1)}});
}

void AgentProposer::start_best(const Room& room, double gap) {
  const Baseline& baseline = m_session.bench().rig().baseline;
  const Profile& profile = m_runner.assignments().context().profile;
  std::vector<Proposal> offers;
  for (const auto& [id, task] : m_board.open()) {
    if (task.stage != Stage::proposed) continue;
    const auto works_there = [&, &mandate = task.mandate](const auto& entry) {
      return entry.second.duty == Duty::write && entry.second.stage != Stage::proposed &&
             entry.second.mandate.target == mandate.target;
    };
    // Its patch would probably clash with the other's.
    const double discount = std::ranges::any_of(m_board.open(), works_there) ? 0.3 : 1;
    offers.push_back({{.category = task.mandate.layer, .task = id},
                      discount * share_of(task.mandate, profile) * (1 - 1 / task.mandate.speedup),
                      baseline.build_seconds + baseline.check_seconds + room.gate_runs * baseline.run_seconds});
  }
  const Choice choice = m_orchestrator.choose_among(offers, gap).value();
  Task task = m_board.open().at(choice.action.task);
  task.score = choice.score;
  task.mandate.share = share_of(task.mandate, profile);
  task.race = m_model_pool.racers() > 1 ? task.id : 0;
  for (task.seat = 0; task.seat < std::max(m_model_pool.racers(), 1); ++task.seat) {
    if (m_runner.is_down(task)) continue;
    m_runner.launch(task);
    task.id = 0;
  }
}

// Several models take turns, where they would race on a plan's action.
bool AgentProposer::expand(const Room& room) {
  const auto mandate = m_searches.next(room);
  if (!mandate) return false;
  Task task{.mandate = *mandate, .seat = m_has_agent ? 0 : mandate->lineage->number % m_model_pool.racers()};
  for (int tried = 1; tried < m_model_pool.racers() && m_runner.is_down(task); ++tried) ++task.seat;
  m_runner.launch(task);
  return true;
}

bool AgentProposer::has_writers() const {
  bool is_any_up = m_has_agent;
  for (int seat = 0; seat < m_model_pool.racers(); ++seat) is_any_up = is_any_up || !m_runner.is_down({.seat = seat});
  return is_any_up && m_runner.out_of_money().empty() && m_board.barren() < k_most_barren;
}

std::optional<Choice> AgentProposer::next_change(const Room& room, const std::vector<const Node*>& pending) {
  m_tasks_out =
      static_cast<size_t>(std::ranges::count_if(pending, [](const Node* node) { return node->action.task != 0; }));
  if (auto change = m_board.next_change(pending)) return change;

  if (!m_searches.has_subtree() && m_searches.next_kernel()) pause_agents();  // opening one takes measurements
  return m_searches.tend(room, has_writers(), pending);
}

void AgentProposer::dispatch(const Room& room, double gap) {
  // What waits for the gate was written without what the gate will teach, so it is kept short.
  const auto& cluster = m_session.spec().cluster;
  const int64_t most_expected = m_seats + (cluster ? cluster->jobs : 1);
  m_lacks_room = false;
  while (has_writers() && m_runner.count(Duty::write, {Stage::working}) < m_seats) {
    // Work is not paid for if the budget has no room for its verdict.
    const int expected = expected_changes();
    m_lacks_room = room.candidates <= expected || room.runs < room.gate_runs * (expected + 0.5);
    if (m_lacks_room) return;
    if (m_searches.has_the_seats()) {
      if (expected >= most_expected || !expand(room)) return;
      continue;
    }
    if (m_runner.count(Duty::write, {Stage::proposed}) == 0 ||
        (m_has_new_hint && m_model_pool.client_for(Duty::plan) != nullptr))
      plan();
    if (m_runner.count(Duty::write, {Stage::proposed}) == 0) return;
    start_best(room, gap);
  }
}

std::optional<Room> AgentProposer::room_for_rules(Room room) const {
  if (has_agents_at_work() && !m_turns.are_rules_overdue()) return std::nullopt;
  int expected = expected_changes();
  for (const auto& [id, task] : m_board.open()) {
    if (task.duty == Duty::write && m_runner.is_overdue(task)) --expected;
    if (task.duty == Duty::plan && !m_runner.is_overdue(task)) expected = std::max(expected, m_seats);
  }
  room.candidates -= expected;
  room.runs -= expected * room.gate_runs;
  return expected > 0 && (room.candidates < 1 || room.runs < room.gate_runs) ? std::nullopt : std::optional(room);
}

bool AgentProposer::wait() {
  TaskThreads& threads = m_runner.threads();
  if (threads.tasks().empty()) {
    const auto waits_for_a_thread = [&](const auto& entry) {
      return entry.second.stage == Stage::working && entry.second.duty != Duty::write;
    };
    const bool subtree_is_due = m_searches.has_subtree() && !m_searches.is_waiting() && !m_lacks_room;
    return static_cast<size_t>(m_runner.count(Duty::write, {Stage::ready})) > m_tasks_out || subtree_is_due ||
           std::ranges::any_of(m_board.open(), waits_for_a_thread);
  }
  m_state.set_activity(count_of(static_cast<int64_t>(threads.tasks().size()), "agent") + " at work");
  const double start = m_state.meter().now();
  threads.wait(0.3);
  if (has_agents_at_work()) m_turns.note_wait_for_agents(m_state.meter().now() - start);
  return true;
}

std::optional<Stop> AgentProposer::out_of_money() const {
  if (m_runner.out_of_money().empty() || expected_changes() > 0) return std::nullopt;
  return Stop{"cost", fmt::format("the budget of ${:g} is used up: {}", m_session.spec().budget.cost.value_or(0),
                                  m_runner.out_of_money())};
}

std::optional<Stop> AgentProposer::reason_to_be_idle() const {
  if (m_board.barren() >= k_most_barren)
    return Stop{"exhausted", fmt::format("{} tasks in a row gave no candidate; the last: {}", m_board.barren(),
                                         excerpt(m_board.last_barren(), 300))};
  if (const auto outage = m_runner.outage(); outage && !m_has_agent) return Stop{"model", *outage};
  return std::nullopt;
}

}  // namespace arbor
