#include "campaign/crew.h"

#include <fmt/format.h>

#include <algorithm>

#include "agents/planner.h"

namespace arbor {
namespace {

constexpr int k_most_barren = 8;
constexpr int k_most_restarts = 6;
constexpr double k_rest_after_outage = 600;
constexpr int64_t k_least_context = 1000;

int seats_for(Session& session) {
  const Spec& spec = session.spec();
  if (spec.team.agent && !spec.sandbox.enabled) return 1;
  return static_cast<int>(spec.search.specialists.value_or(spec.team.agent ? 2 : 3));
}

}  // namespace

Crew::Crew(Session& session, const Roster& roster, Orchestrator& orchestrator, uint64_t seed)
    : m_session(session),
      m_ledger(session.ledger()),
      m_roster(roster),
      m_orchestrator(orchestrator),
      m_has_agent(session.spec().team.agent.has_value()),
      m_seats(seats_for(session)),
      m_searches(session, roster, seed),
      m_board(session, roster, m_searches),
      m_assignments(session, roster, m_board.known_patches(), m_workers) {}

void Crew::consider(const Profile& profile) {
  Situation& situation = m_assignments.situation();
  situation.first_profile = m_ledger.store().profile(k_root).value_or(Profile{});
  situation.look_at(profile);
}

bool Crew::is_down(const Task& task) const {
  const auto outage = m_outages.find(m_roster.voice_for(task.duty, task.seat));
  return outage != m_outages.end() && m_ledger.meter().now() < outage->second.until;
}

bool Crew::is_overdue(const Task& task) const {
  const double budget = m_session.spec().budget.seconds;
  const double patience = task.duty == Duty::write ? budget / 2 : std::min(budget / 6, 1200.0);
  return m_workers.has(task.id) && m_ledger.meter().now() - m_started.at(task.id) > patience;
}

bool Crew::owes_rules_a_turn() const {
  const BudgetSpec& budget = m_session.spec().budget;
  const bool counts_turns = budget.candidates || budget.stall;
  return m_has_agent && m_rules_idle_at != m_ledger.tree().best().id &&
         m_agents_turns.seconds > 2 * m_rules_turns.seconds &&
         (!counts_turns || m_agents_turns.runs > 2 * m_rules_turns.runs + 1);
}

void Crew::note_turn(bool of_rules, double seconds) {
  Amount& turns = of_rules ? m_rules_turns : m_agents_turns;
  turns = {turns.runs + 1, turns.seconds + seconds};
}

int Crew::count(Duty duty, std::initializer_list<Stage> stages) const {
  return static_cast<int>(std::ranges::count_if(m_board.open(), [&](const auto& entry) {
    const Task& task = entry.second;
    const bool is_parked = task.stage == Stage::working && !m_workers.has(task.id);
    return task.duty == duty && !is_parked && std::ranges::find(stages, task.stage) != stages.end();
  }));
}

int Crew::expected_changes() const {
  return count(Duty::write, {Stage::working, Stage::in_review, Stage::ready});
}

// True if the task stays open, to be started again.
bool Crew::goes_again(const Task& task, const ModelFailure& failure) {
  using enum ModelFailure::Kind;
  Voice* voice = m_roster.voice_for(task.duty, task.seat);
  if (failure.kind == out_of_money) m_out_of_money = failure.detail;
  if (failure.kind == unavailable && !is_down(task)) {
    m_outages[voice] = {failure.detail, m_ledger.meter().now() + k_rest_after_outage};
    m_ledger.warn(failure.detail + ". The rest of the search goes on");
  }
  if (failure.kind == unavailable || failure.kind == out_of_money) return task.duty == Duty::write;
  if (failure.kind != no_tools && (failure.kind != overflow || voice->context < k_least_context)) return false;
  if (failure.kind == no_tools && voice->uses_tools.exchange(false))
    m_ledger.note(fmt::format("{} cannot call tools, so it writes its edits as text", voice->spec.name));
  if (++m_restarts[task.id] > k_most_restarts) return false;
  m_ledger.store().forget_messages(task.id);
  Task fresh = task;
  fresh.base = base_for(task);
  m_board.put(fresh);
  return true;
}

void Crew::take(const Task& task, const Report& report) {
  if (!report.failure) m_outages.erase(m_roster.voice_for(task.duty, task.seat));
  if (report.failure && goes_again(task, *report.failure) && report.action.change.empty()) return;
  m_restarts.erase(task.id);
  m_doubts_best = m_doubts_best || report.doubts_best;
  if (task.duty == Duty::plan && report.failure && !m_roster.is_replay()) {
    m_plans_by_rules = true;
    m_ledger.observer().on_note("Planning by rules this time: " + excerpt(report.failure->detail, 300));
  }
  m_board.take_report(task, report);
}

void Crew::tend() {
  m_board.take_verdicts();
  for (const TaskId id : m_workers.tasks()) {
    if (!m_board.open().contains(id)) m_workers.cancel(id);
  }
  while (const auto ended = m_workers.collect()) take(Task(m_board.open().at(ended->first)), ended->second);
  for (const auto& [id, task] : std::map(m_board.open())) {
    if (task.duty == Duty::review && is_overdue(task)) {
      m_workers.cancel(id);
      m_board.take_report(task, {ModelFailure{.detail = "the model took too long"}});
      continue;
    }
    if (task.stage != Stage::working || m_workers.has(id)) continue;
    const bool has_worker =
        m_roster.voice_for(task.duty, task.seat) != nullptr || (task.duty == Duty::write && m_has_agent);
    if (has_worker && !is_down(task) && m_out_of_money.empty()) {
      launch(task);
    } else if (task.duty != Duty::write || !has_worker) {
      m_board.take_report(task, {ModelFailure{.detail = "there is no model for it now"}});
    }
  }
  m_workers.serve_queue();
}

NodeId Crew::base_for(const Task& task) const {
  return task.mandate.lineage ? task.mandate.lineage->parent : m_ledger.tree().best().id;
}

void Crew::launch(Task task) {
  const Voice* voice = m_roster.voice_for(task.duty, task.seat);
  const std::string worker = voice == nullptr ? "agent" : voice->spec.name;
  // One model's reasoning means nothing to another.
  if (std::exchange(task.worker, worker) != worker || voice == nullptr) {
    m_ledger.store().forget_messages(task.id);
    task.base = base_for(task);
  }
  const auto is_taken = [&](const auto& entry) {
    return entry.second.duty == Duty::write && entry.second.seat == task.seat && m_workers.has(entry.first);
  };
  while (voice == nullptr && std::ranges::any_of(m_board.open(), is_taken)) ++task.seat;
  task.stage = Stage::working;
  task = m_board.put(task);
  if (task.duty == Duty::write && !task.mandate.lineage)
    m_ledger.observer().on_note(fmt::format("Task {}, for {}: {}", task.id, worker, excerpt(task.mandate.title)));
  const auto reviewed = m_board.open().find(task.about);
  std::erase_if(m_started, [&](const auto& entry) { return !m_workers.has(entry.first); });
  m_started[task.id] = m_ledger.meter().now();
  m_workers.start(task.id,
                  m_assignments.work_for(task, reviewed == m_board.open().end() ? Action{} : reviewed->second.action,
                                         static_cast<size_t>(m_seats) + 1));
}

void Crew::plan() {
  const auto planning =
      std::ranges::find_if(m_board.open(), [](const auto& entry) { return entry.second.duty == Duty::plan; });
  const bool is_planning = planning != m_board.open().end();
  if (is_planning && !(m_has_agent && is_overdue(planning->second))) return;
  if (is_planning || m_roster.voice_for(Duty::plan) == nullptr || is_down({.duty = Duty::plan}) ||
      std::exchange(m_plans_by_rules, false)) {
    const auto free_seats = static_cast<size_t>(
        std::max((m_seats - count(Duty::write, {Stage::working})) / std::max(m_roster.racers(), 1), 1));
    for (const Mandate& mandate : plan_by_rules(m_assignments.present_situation(), free_seats))
      m_board.propose(mandate);
    return;
  }
  // Asking again is worth its tokens once the last plan has had its verdicts, or nearly all of them and a keep. A
  // recorded plan may build on any earlier change, so it waits for all.
  const std::pair now(m_ledger.tree().best().id, m_board.closed_writers());
  const bool is_settled = expected_changes() + count(Duty::diagnose, {Stage::working}) == 0;
  const bool has_news = m_planned_at && m_planned_at->first != now.first && m_planned_at->second != now.second &&
                        2 * expected_changes() < m_seats;
  const bool is_due = m_planned_at != now && (is_settled || (has_news && !m_roster.is_replay()));
  if (!std::exchange(m_has_new_hint, false) && !is_due) return;
  m_planned_at = now;
  launch(
      {.duty = Duty::plan, .mandate = {.title = fmt::format("Plan {}", m_ledger.store().task_count(Duty::plan) + 1)}});
}

void Crew::start_best(const Room& room, double gap) {
  const Baseline& baseline = m_session.bench().rig().baseline;
  const Profile& profile = m_assignments.situation().profile;
  std::vector<Offer> offers;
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
  task.race = m_roster.racers() > 1 ? task.id : 0;
  for (task.seat = 0; task.seat < std::max(m_roster.racers(), 1); ++task.seat) {
    if (is_down(task)) continue;
    launch(task);
    task.id = 0;
  }
}

// Several models take turns, where they would race on a plan's action.
bool Crew::expand(const Room& room) {
  const auto mandate = m_searches.next(room);
  if (!mandate) return false;
  Task task{.mandate = *mandate, .seat = m_has_agent ? 0 : mandate->lineage->number % m_roster.racers()};
  for (int tried = 1; tried < m_roster.racers() && is_down(task); ++tried) ++task.seat;
  launch(task);
  return true;
}

bool Crew::has_writers() const {
  bool is_any_up = m_has_agent;
  for (int seat = 0; seat < m_roster.racers(); ++seat) is_any_up = is_any_up || !is_down({.seat = seat});
  return is_any_up && m_out_of_money.empty() && m_board.barren() < k_most_barren;
}

std::optional<Choice> Crew::next_change(const Room& room, const std::vector<const Node*>& pending) {
  m_tasks_out =
      static_cast<size_t>(std::ranges::count_if(pending, [](const Node* node) { return node->action.task != 0; }));
  if (auto change = m_board.next_change(pending)) return change;

  if (!m_searches.has_subtree() && m_searches.next_kernel()) hush();  // opening one takes measurements
  return m_searches.tend(room, has_writers(), pending);
}

void Crew::dispatch(const Room& room, double gap) {
  // What waits for the gate was written without what the gate will teach, so it is kept short.
  const auto& cluster = m_session.spec().cluster;
  const int64_t most_expected = m_seats + (cluster ? cluster->jobs : 1);
  m_lacks_room = false;
  while (has_writers() && count(Duty::write, {Stage::working}) < m_seats) {
    // Work is not paid for if the budget has no room for its verdict.
    const int expected = expected_changes();
    m_lacks_room = room.candidates <= expected || room.runs < room.gate_runs * (expected + 0.5);
    if (m_lacks_room) return;
    if (m_searches.has_the_seats()) {
      if (expected >= most_expected || !expand(room)) return;
      continue;
    }
    if (count(Duty::write, {Stage::proposed}) == 0 || (m_has_new_hint && m_roster.voice_for(Duty::plan) != nullptr))
      plan();
    if (count(Duty::write, {Stage::proposed}) == 0) return;
    start_best(room, gap);
  }
}

std::optional<Room> Crew::room_for_rules(Room room) const {
  // Stopping an agent for long may break its connections, so it is done only when the rules have waited long.
  const double patience = std::min(600.0, m_session.spec().budget.seconds / 4);
  if (m_has_agent && count(Duty::write, {Stage::working}) > 0 &&
      m_agents_turns.seconds - 2 * m_rules_turns.seconds < patience)
    return std::nullopt;
  int expected = expected_changes();
  for (const auto& [id, task] : m_board.open()) {
    if (task.duty == Duty::write && is_overdue(task)) --expected;
    if (task.duty == Duty::plan && !is_overdue(task)) expected = std::max(expected, m_seats);
  }
  room.candidates -= expected;
  room.runs -= expected * room.gate_runs;
  return expected > 0 && (room.candidates < 1 || room.runs < room.gate_runs) ? std::nullopt : std::optional(room);
}

bool Crew::wait() {
  if (m_workers.tasks().empty()) {
    const auto waits_for_a_thread = [&](const auto& entry) {
      return entry.second.stage == Stage::working && entry.second.duty != Duty::write;
    };
    const bool subtree_is_due = m_searches.has_subtree() && !m_searches.is_waiting() && !m_lacks_room;
    return static_cast<size_t>(count(Duty::write, {Stage::ready})) > m_tasks_out || subtree_is_due ||
           std::ranges::any_of(m_board.open(), waits_for_a_thread);
  }
  m_ledger.set_activity(count_of(static_cast<int64_t>(m_workers.tasks().size()), "agent") + " at work");
  const double start = m_ledger.meter().now();
  const bool is_agents_turn = m_has_agent && count(Duty::write, {Stage::working}) > 0;
  m_workers.wait(0.3);
  if (is_agents_turn) m_agents_turns.seconds += m_ledger.meter().now() - start;
  return true;
}

std::optional<Stop> Crew::out_of_money() const {
  if (m_out_of_money.empty() || expected_changes() > 0) return std::nullopt;
  return Stop{"cost", fmt::format("the budget of ${:g} is used up: {}", m_session.spec().budget.cost.value_or(0),
                                  m_out_of_money)};
}

std::optional<Stop> Crew::reason_to_be_idle() const {
  if (m_board.barren() >= k_most_barren)
    return Stop{"exhausted", fmt::format("{} tasks in a row gave no candidate; the last: {}", m_board.barren(),
                                         excerpt(m_board.last_barren(), 300))};
  if (!m_outages.empty() && !m_has_agent) return Stop{"model", m_outages.begin()->second.detail};
  return std::nullopt;
}

}  // namespace arbor
