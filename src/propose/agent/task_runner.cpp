#include "propose/agent/task_runner.h"

#include <fmt/format.h>

#include <algorithm>

namespace arbor {
namespace {

constexpr int k_most_restarts = 6;
constexpr int k_most_rejections = 3;
constexpr double k_rest_after_outage = 600;
constexpr double k_usual_review_seconds = 20;
constexpr int64_t k_least_context = 1000;

}  // namespace

TaskRunner::TaskRunner(const ProposerSetup& setup, TaskBoard& board, size_t plan_size)
    : m_spec(setup.spec),
      m_state(setup.state),
      m_model_pool(*setup.models),
      m_board(board),
      m_plan_size(plan_size),
      m_assignments(setup, board.known_patches(), m_threads) {}

std::optional<std::string> TaskRunner::outage() const {
  return m_outages.empty() ? std::nullopt : std::optional(m_outages.begin()->second.detail);
}

bool TaskRunner::is_down(const Task& task) const {
  const auto outage = m_outages.find(m_model_pool.client_for(task.duty, task.seat));
  return outage != m_outages.end() && m_state.budget().now() < outage->second.until;
}

double TaskRunner::seconds_after_verdicts() const {
  const Budget& budget = m_state.budget();
  return budget.allowance().usual.seconds -
         budget.patch_seconds() * count(Duty::write, {Stage::in_review, Stage::ready});
}

double TaskRunner::age_of(const Task& task) const {
  return m_threads.has(task.id) ? m_state.budget().now() - m_started.at(task.id) : 0;
}

bool TaskRunner::is_overdue(const Task& task) const {
  const double budget = m_spec.budget.seconds;
  const bool is_long = task.duty == Duty::write || task.duty == Duty::test;
  const double patience = std::min(budget / 2, is_long ? INFINITY : std::clamp(budget / 6, 120.0, 1200.0));
  // The patch that waits for it still has the user's own guards, and without a verdict it is lost.
  const bool has_had_its_chance =
      task.duty == Duty::test || (task.duty == Duty::review && age_of(task) > k_usual_review_seconds);
  const bool is_too_late = has_had_its_chance && seconds_after_verdicts() <= 0;
  return m_threads.has(task.id) && !m_without_model.contains(task.id) && (is_too_late || age_of(task) > patience);
}

int TaskRunner::count(Duty duty, std::initializer_list<Stage> stages) const {
  return static_cast<int>(std::ranges::count_if(m_board.open(), [&](const auto& entry) {
    const Task& task = entry.second;
    const bool is_parked = task.stage == Stage::working && !m_threads.has(task.id);
    return task.duty == duty && !is_parked && std::ranges::find(stages, task.stage) != stages.end();
  }));
}

// True if the task stays open, to be started again.
bool TaskRunner::goes_again(const Task& task, const ModelFailure& failure) {
  using enum ModelFailure::Kind;
  ModelClient* client = m_model_pool.client_for(task.duty, task.seat);
  if (failure.kind == out_of_money) m_out_of_money = failure.detail;
  if (failure.kind == unavailable && !is_down(task)) {
    m_outages[client] = {failure.detail, m_state.budget().now() + k_rest_after_outage};
    m_state.warn(failure.detail + ". The rest of the search goes on");
  }
  if (failure.kind == unavailable || failure.kind == out_of_money) return task.duty == Duty::write;
  if (failure.kind != no_tools && (failure.kind != overflow || client->context < k_least_context)) return false;
  if (failure.kind == no_tools && client->uses_tools.exchange(false))
    m_state.note(fmt::format("{} cannot call tools, so it writes its edits as text", client->spec.name));
  if (++m_restarts[task.id] > k_most_restarts) return false;
  m_state.store().forget_messages(task.id);
  Task fresh = task;
  fresh.base = base_for(task);
  m_board.put(fresh);
  return true;
}

void TaskRunner::take(const Task& task, Report report) {
  // One request may be at fault. Where none is taken, the provider is, or the configuration.
  const bool is_rejected = report.failure && (report.failure->kind == ModelFailure::Kind::rejected ||
                                              report.failure->kind == ModelFailure::Kind::refused);
  int& rejections = m_rejections[m_model_pool.client_for(task.duty, task.seat)];
  if (task.duty == Duty::write) rejections = is_rejected ? rejections + 1 : 0;
  if (is_rejected && rejections >= k_most_rejections) {
    report.failure = {ModelFailure::Kind::unavailable, fmt::format("{} took none of the last {} tasks ({})",
                                                                   task.worker, rejections, report.failure->detail)};
    m_state.store().forget_messages(task.id);
  }
  m_without_model.erase(task.id);
  if (!report.failure && task.duty != Duty::test) m_outages.erase(m_model_pool.client_for(task.duty, task.seat));
  if (report.failure && goes_again(task, *report.failure) && report.action.change.empty()) return;
  m_restarts.erase(task.id);
  m_state.doubts_best = m_state.doubts_best || report.doubts_best;
  if (task.duty == Duty::plan && report.failure && !m_model_pool.is_replay()) {
    m_has_plan_failed = true;
    m_state.observer().on_note("Planning by rules this time: " + excerpt(report.failure->detail, 300));
  }
  m_board.take_report(task, report);
}

// A patch still meets the differential tests that there are.
void TaskRunner::go_without_model(const Task& task, const std::string& why) {
  if (task.duty != Duty::test || task.about == 0 || m_model_pool.client_for(task.duty) == nullptr)
    return m_board.take_report(task, {ModelFailure{.detail = why}});
  m_state.note(fmt::format("Task {}'s patch gets no new differential test, as {}", task.about, why));
  m_without_model.insert(task.id);
  launch(task);
}

void TaskRunner::tend() {
  m_board.take_verdicts();
  while (true) {
    // A report may close another task.
    for (const TaskId id : m_threads.tasks()) {
      if (!m_board.open().contains(id)) m_threads.cancel(id);
    }
    const auto ended = m_threads.collect();
    if (!ended) break;
    take(Task(m_board.open().at(ended->first)), ended->second);
  }
  for (const auto& [id, task] : std::map(m_board.open())) {
    if ((task.duty == Duty::review || task.duty == Duty::test) && is_overdue(task)) {
      m_threads.cancel(id);
      go_without_model(task, "the model took too long");
      continue;
    }
    const bool is_last_call = task.duty == Duty::write && m_threads.has(id) &&
                              seconds_after_verdicts() < m_state.budget().patch_seconds() + k_usual_review_seconds / 2;
    if (const auto draft = is_last_call ? m_assignments.fastest_draft(id) : std::nullopt) {
      m_threads.cancel(id);
      take(task, *draft);
      continue;
    }
    const bool waits_for_script = task.duty == Duty::test && m_board.open().contains(task.tested_by);
    if (task.stage != Stage::working || m_threads.has(id) || waits_for_script || !m_board.open().contains(id)) continue;
    const bool has_worker =
        m_model_pool.client_for(task.duty, task.seat) != nullptr || (task.duty == Duty::write && m_spec.team.agent);
    if (has_worker && !is_down(task) && m_out_of_money.empty()) {
      launch(task);
    } else if (task.duty != Duty::write || !has_worker) {
      go_without_model(task, "there is no model for it now");
    }
  }
  m_threads.serve_queue();
}

NodeId TaskRunner::base_for(const Task& task) const {
  if (task.duty == Duty::test) return task.base;  // that its patch is of
  return task.mandate.lineage ? task.mandate.lineage->parent : m_state.tree().best().id;
}

void TaskRunner::launch(Task task) {
  const ModelClient* client = m_model_pool.client_for(task.duty, task.seat);
  const std::string worker = client == nullptr ? "agent" : client->spec.name;
  // One model's reasoning means nothing to another.
  if (std::exchange(task.worker, worker) != worker || client == nullptr) {
    m_state.store().forget_messages(task.id);
    task.base = base_for(task);
  }
  const auto is_taken = [&](const auto& entry) {
    return entry.second.duty == Duty::write && entry.second.seat == task.seat && m_threads.has(entry.first);
  };
  while (client == nullptr && std::ranges::any_of(m_board.open(), is_taken)) ++task.seat;
  task.stage = Stage::working;
  task = m_board.put(task);
  if (task.duty == Duty::write && !task.mandate.lineage)
    m_state.observer().on_note(fmt::format("Task {}, for {}: {}", task.id, worker, excerpt(task.mandate.title)));
  const auto reviewed = m_board.open().find(task.about);
  std::erase_if(m_started, [&](const auto& entry) { return !m_threads.has(entry.first); });
  m_started[task.id] = m_state.budget().now();
  m_threads.start(task.id,
                  m_assignments.work_for(task, reviewed == m_board.open().end() ? Action{} : reviewed->second.action,
                                         m_plan_size, !m_without_model.contains(task.id)));
  if (task.duty != Duty::write || task.tested_by != 0) return;
  m_board.begin_test(task);
  if (task.tested_by != 0 && !m_threads.has(task.tested_by) && !is_down({.duty = Duty::test}))
    launch(m_board.open().at(task.tested_by));
}

}  // namespace arbor
