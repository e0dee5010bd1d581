#include "executor/slurm/slurm_executor.h"

#include <cmath>

#include "base/error.h"
#include "base/interrupt.h"
#include "executor/slurm/wire.h"
#include "store/codec.h"

namespace arbor {
namespace {

// Seconds between questions to the controller: with a result to confirm, and with none.
constexpr double k_eager_poll = 1;
constexpr double k_usual_poll = 5;
constexpr int k_most_failures = 4;

}  // namespace

JobQueue::JobQueue(Session& session)
    : m_session(session),
      m_state(session.state()),
      m_bench(session.bench()),
      m_allocation(m_bench.allocation()),
      m_spec(session.spec()) {
  if (!m_spec.cluster) return;
  for (const QueuedNode& evaluation : m_state.store().queued_nodes()) m_out[evaluation.id] = {evaluation};
  if (!m_out.empty())
    m_state.note(fmt::format("Taking up {} from the cluster", count_of(std::ssize(m_out), "candidate")));
}

JobQueue::~JobQueue() {
  try {
    if (!m_out.empty()) m_allocation->slurm().cancel_jobs();
  } catch (const Error&) {  // they end by their own time limit
  }
}

fs::path JobQueue::folder_of(const QueuedNode& evaluation) const {
  return m_session.project().folder() / "jobs" / fmt::format("{}-{}", evaluation.id, evaluation.attempt);
}

std::vector<const Node*> JobQueue::pending() const {
  std::vector<const Node*> nodes;
  nodes.reserve(m_out.size());
  for (const auto& [id, entry] : m_out) nodes.push_back(&entry.evaluation.node);
  return nodes;
}

int64_t JobQueue::running() const {
  return std::ranges::count_if(
      m_out, [](const auto& entry) { return entry.second.status && entry.second.status->state == JobState::running; });
}

Room JobQueue::beside_pending(Room room) const {
  for (const auto& [id, entry] : m_out) {
    const Node& node = entry.evaluation.node;
    room.candidates -= node.action.task == 0 ? 1 : 0;
    if (m_spec.budget.runs) room.runs -= static_cast<double>(entry.evaluation.allowed_runs);
  }
  return room;
}

void JobQueue::submit(const Choice& choice, const Room& room) {
  QueuedNode evaluation{.node = {.action = choice.action, .score = choice.score}};
  m_bench.place(evaluation.node);
  if (const auto verdict = std::exchange(evaluation.node.verdict, std::nullopt)) {
    m_bench.conclude(evaluation.node, *verdict, {}, {});
    return;
  }
  // Where runs are budgeted, each job has its own share, so that together they cannot overdraw them.
  const double share =
      m_spec.budget.runs ? std::min(room.runs, is_screen(choice.action.depth) ? 4 : 3 * room.gate_runs) : 1e15;
  evaluation.allowed_runs = std::max<int64_t>(static_cast<int64_t>(share), 1);
  m_state.store().save(evaluation);
  send(m_out[evaluation.id] = {evaluation});
}

void JobQueue::send(Entry& entry) {
  const Node& node = entry.evaluation.node;
  // A part of the job's time is for its start, and for a node's first build.
  const Allowance allowance{entry.evaluation.allowed_runs, 0.9 * std::ceil(m_spec.cluster->seconds / 60) * 60};
  Bout bout = m_bench.bout_for(node);
  bout.most_seconds = std::min(bout.most_seconds, allowance.until / 3);
  const fs::path folder = folder_of(entry.evaluation);
  write_file(
      folder / "order",
      line_of(m_allocation->completed(
          {{"kernel", node.action.kernel}, {"bout", encode(bout)}, {"usual", allowance}, {"stretched", allowance}})));
  const auto refusal = m_allocation->slurm().submit(folder, {m_allocation->command()[0], "work", "."});
  if (refusal && m_refusals.insert(*refusal).second)
    m_state.warn(
        fmt::format("Slurm does not take a job now: {}. Arbor asks again while the budget lasts; if that cannot help, "
                    "correct [cluster]",
                    *refusal));
  const bool is_taken = !refusal;
  entry.status = is_taken ? std::optional(JobStatus{}) : std::nullopt;
  m_is_polled = m_is_polled && is_taken;
}

// Against the incumbent of now.
void JobQueue::send_again(Entry& entry) {
  QueuedNode& evaluation = entry.evaluation;
  const fs::path earlier = folder_of(evaluation);
  ++evaluation.attempt;
  m_bench.place(evaluation.node);
  m_state.store().save(evaluation);
  remove_tree(earlier);
  entry.status.reset();
  if (!evaluation.node.verdict) send(entry);
}

void JobQueue::poll() {
  const double since = m_state.meter().now() - m_polled_at;
  const auto has_news = [&](const auto& entry) { return fs::exists(folder_of(entry.second.evaluation) / "result"); };
  if (since < k_eager_poll || (since < k_usual_poll && std::ranges::none_of(m_out, has_news))) return;
  const auto statuses = m_allocation->slurm().poll();
  m_polled_at = m_state.meter().now();
  m_is_polled = statuses.has_value();
  for (auto& [id, entry] : m_out) {
    const std::string name = folder_of(entry.evaluation).filename();
    if (statuses) entry.status = statuses->contains(name) ? std::optional(statuses->at(name)) : std::nullopt;
  }
}

bool JobQueue::take_result(Entry& entry) {
  QueuedNode& evaluation = entry.evaluation;
  const fs::path folder = folder_of(evaluation);
  const auto forget = [&] { m_state.store().forget_queued(evaluation.id); };
  if (const auto settled = evaluation.node.verdict) {  // its patch does not fit a later keep
    m_bench.conclude(evaluation.node, *settled, {}, forget);
    return true;
  }
  // A job that Slurm has ended may have taken that for its candidate's death, so its word does not count.
  const bool may_be_whole = !entry.status || entry.status->state == JobState::completed;
  const auto result =
      may_be_whole && fs::exists(folder / "result") ? packet_in(read_file(folder / "result")) : std::nullopt;
  // The original has run on such a node, and this candidate has now twice outgrown one.
  if (!result && entry.status && entry.status->word == "OUT_OF_MEMORY" && entry.failures > 0) {
    m_bench.conclude(evaluation.node, verdict_of({Reason::out_of_memory, "Slurm ended its job twice for its memory"}),
                     {}, forget);
    remove_tree(folder);
    return true;
  }
  if (!result) {
    retry_lost(entry);
    return false;
  }
  Judgement judgement = judgement_in(*result);
  if (judgement && judgement->reason == Reason::out_of_budget) {
    judgement->reason = Reason::inconclusive;
    judgement->detail += ", within its job's share of runs and time under [cluster]";
  }
  Node node = evaluation.node;
  node.runs += result->at("runs").get<int>();
  node.seconds += result->at("seconds").get<double>();
  const bool is_outdated = node.incumbent() != m_state.tree().incumbent_for(node.action).id;
  if (judgement && judgement->outcome() == Outcome::kept && is_outdated) {
    m_state.observer().on_note(fmt::format("\"{}\" beat #{}, and is measured again on the present best",
                                           excerpt(node.action.title, 80), node.incumbent()));
    m_allocation->account_for(*result);
    evaluation.node = node;
    send_again(entry);
    return false;
  }

  Pairs pairs;
  for (const Packet& pair : result->at("pairs")) pairs.push_back(decode<Pair>(pair.get<std::string>()));
  const NodeId id = m_state.tree().next_id();
  const bool is_void = !judgement && node.action.kernel.empty();
  m_bench.conclude(node, judgement, pairs, [&] {
    m_allocation->account_for(*result);
    for (const Pair& pair : pairs) m_state.store().save(id, "gate", pair);
    if (!is_void) return forget();
    ++evaluation.attempt;
    m_state.store().save(evaluation);
  });
  remove_tree(folder);
  if (is_void) send_again(entry);
  return !is_void;
}

void JobQueue::retry_lost(Entry& entry) {
  const fs::path log = folder_of(entry.evaluation) / "log";
  // With no result, a job that has completed did not get as far as Arbor. A shared disk may just be slow to show it.
  const bool has_failed = entry.status && entry.status->state != JobState::lost;
  if (has_failed && entry.status->state == JobState::completed && ++entry.waits < 20) {
    entry.status = JobStatus{JobState::running};
    return;
  }
  entry.waits = 0;
  if (has_failed && ++entry.failures == k_most_failures) {
    throw Error(
        Fault::machine,
        "a job has ended as {} {} times:\n{}\nSee {}, and time under [cluster]. Nothing is lost: `arbor run` goes on",
        entry.status->word, k_most_failures, fs::exists(log) ? last_lines(read_file(log), 6) : "It left no log.",
        log.string());
  }
  if (entry.status)
    m_state.observer().on_note(fmt::format("The job for \"{}\" ended as {}, and is submitted again",
                                           excerpt(entry.evaluation.node.action.title, 80), entry.status->word));
  send_again(entry);
}

void JobQueue::collect() {
  if (m_out.empty()) return;
  poll();
  const NodeId best = m_state.tree().best().id;
  for (auto entry = m_out.begin(); m_is_polled && entry != m_out.end() && best == m_state.tree().best().id;) {
    const auto& status = entry->second.status;
    const bool is_live = status && (status->state == JobState::waiting || status->state == JobState::running);
    entry = !is_live && take_result(entry->second) ? m_out.erase(entry) : std::next(entry);
  }
}

void JobQueue::spare_node() {
  if (m_allocation != nullptr) m_allocation->release_if_idle();
}

bool JobQueue::wait() {
  if (m_out.empty()) return false;
  m_allocation->release();
  m_state.set_activity(fmt::format("{} on the cluster, {} running", count_of(std::ssize(m_out), "job"), running()));
  pause_for(0.1);
  return true;
}

}  // namespace arbor
