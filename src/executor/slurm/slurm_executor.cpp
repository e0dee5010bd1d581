#include "executor/slurm/slurm_executor.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/interrupt.h"
#include "executor/slurm/remote_evaluator.h"

namespace arbor {
namespace {

// Seconds between questions to the controller: with a result to confirm, and with none.
constexpr double k_eager_poll = 1;
constexpr double k_usual_poll = 5;
constexpr int k_most_failures = 4;

// Each candidate is evaluated by one job on a node of its own. It is stored before it is submitted, and forgotten in
// the transaction that stores its node, so none is lost or counted twice.
class SlurmExecutor final : public Executor {
 public:
  SlurmExecutor(CampaignState& state, const Repository& repository, const fs::path& folder)
      : Executor(state, folder),
        m_cluster(*state.spec().cluster),
        m_repository(repository),
        m_allocation(state, repository, folder) {}

  [[nodiscard]] int64_t capacity() const override { return m_cluster.jobs; }
  void submit(const Node& node) override;
  std::optional<Result> next_result() override;
  [[nodiscard]] std::vector<const Node*> pending() const override;
  [[nodiscard]] Backlog backlog() const override;
  bool wait() override;
  void resume() override;
  void cancel() override;
  [[nodiscard]] std::string machine() const override {
    return fmt::format("One node of Slurm's {} partition.",
                       m_cluster.partition.empty() ? "default" : m_cluster.partition);
  }
  std::optional<std::string> self_test() override;

 private:
  struct Entry {
    QueuedNode queued;
    bool is_new = false;              // it is stored, and still to be sent
    std::optional<JobStatus> status;  // as of the last poll; nothing if Slurm does not know it
    int failures = 0;
    int waits = 0;  // polls since it completed, with no result to be seen
  };

  std::unique_ptr<Evaluator> make_evaluator(const std::string& kernel) override {
    return std::make_unique<RemoteEvaluator>(m_state, kernel, m_repository, m_folder, m_allocation);
  }
  [[nodiscard]] fs::path folder_of(const QueuedNode& queued) const {
    return m_folder / "jobs" / fmt::format("{}-{}", queued.id, queued.attempt);
  }
  void send(Entry& entry);
  void send_again(Entry& entry);
  void poll();
  std::optional<Result> take_result(Entry& entry);
  void retry_lost(Entry& entry);

  const ClusterSpec& m_cluster;
  const Repository& m_repository;
  Allocation m_allocation;
  std::map<int64_t, Entry> m_out;
  std::set<std::string> m_refusals;  // that have been warned of
  double m_polled_at = -HUGE_VAL;
  bool m_is_polled = false;  // the statuses are Slurm's latest word
};

void SlurmExecutor::resume() {
  for (const QueuedNode& queued : m_state.store().queued_nodes()) m_out[queued.id] = {queued};
  if (!m_out.empty())
    m_state.note(fmt::format("Taking up {} from the cluster", count_of(std::ssize(m_out), "candidate")));
}

// Their candidates stay stored, for a resume.
void SlurmExecutor::cancel() try {
  if (!std::exchange(m_out, {}).empty()) m_allocation.slurm().cancel_jobs();
} catch (const Error&) {  // they end by their own time limit
}

std::optional<std::string> SlurmExecutor::self_test() {
  if (!m_allocation.slurm().poll())
    throw Error(Fault::machine, "Slurm's controller does not answer. See that `squeue` works here");
  if (const auto refusal = m_allocation.slurm().submit(m_folder, {"true"}, true))
    throw Error(Fault::machine,
                "Slurm would not take a candidate's job: {}. Correct [cluster], or wait for your other jobs", *refusal);
  m_allocation.set_patience(300);
  return "a node sees Arbor and the repository, and runs the commands";
}

std::vector<const Node*> SlurmExecutor::pending() const {
  std::vector<const Node*> nodes;
  nodes.reserve(m_out.size());
  for (const auto& [id, entry] : m_out) nodes.push_back(&entry.queued.node);
  return nodes;
}

Backlog SlurmExecutor::backlog() const {
  Backlog backlog;
  for (const auto& [id, entry] : m_out) {
    backlog.candidates += entry.queued.node.action.task == 0 ? 1 : 0;  // the agents count their own
    backlog.runs += m_state.spec().budget.runs ? static_cast<double>(entry.queued.allowed_runs) : 0;
    backlog.running += entry.status && entry.status->state == JobState::running ? 1 : 0;
  }
  return backlog;
}

void SlurmExecutor::submit(const Node& node) {
  // Where runs are budgeted, each job has its own share, so that together they cannot overdraw them.
  const Headroom room = m_state.budget().headroom(backlog());
  const double share = m_state.spec().budget.runs
                           ? std::min(room.runs, is_screen(node.action.depth) ? 4 : 3 * room.runs_per_keep)
                           : 1e15;
  QueuedNode queued{.node = node, .allowed_runs = std::max<int64_t>(static_cast<int64_t>(share), 1)};
  m_state.store().save(queued);
  m_out[queued.id] = {queued, true};
}

void SlurmExecutor::send(Entry& entry) {
  const Node& node = entry.queued.node;
  // A part of the job's time is for its start, and for a node's first build.
  const Allowance allowance{
      {static_cast<double>(entry.queued.allowed_runs), 0.9 * std::ceil(m_cluster.seconds / 60) * 60}};
  EvalRequest request = request_for(node);
  request.most_seconds = std::min(request.most_seconds, allowance.usual.seconds / 3);
  const fs::path folder = folder_of(entry.queued);
  write_file(
      folder / "order",
      line_of(m_allocation.completed(
          {{"verb", "evaluate"}, {"kernel", node.action.kernel}, {"request", request}, {"allowance", allowance}})));
  const auto refusal = m_allocation.slurm().submit(folder, {m_allocation.command()[0], "work", "."});
  if (refusal && m_refusals.insert(*refusal).second)
    m_state.warn(
        fmt::format("Slurm does not take a job now: {}. Arbor asks again while the budget lasts; if that cannot help, "
                    "correct [cluster]",
                    *refusal));
  entry.status = refusal ? std::nullopt : std::optional(JobStatus{});
  m_is_polled = m_is_polled && !refusal;
}

void SlurmExecutor::send_again(Entry& entry) {
  const fs::path earlier = folder_of(entry.queued);
  ++entry.queued.attempt;
  m_state.store().save(entry.queued);
  remove_tree(earlier);
  send(entry);
}

void SlurmExecutor::poll() {
  const double since = m_state.budget().now() - m_polled_at;
  const auto has_news = [&](const auto& entry) { return fs::exists(folder_of(entry.second.queued) / "result"); };
  if (since < k_eager_poll || (since < k_usual_poll && std::ranges::none_of(m_out, has_news))) return;
  const auto statuses = m_allocation.slurm().poll();
  m_polled_at = m_state.budget().now();
  m_is_polled = statuses.has_value();
  for (auto& [id, entry] : m_out) {
    const std::string name = folder_of(entry.queued).filename();
    if (statuses) entry.status = statuses->contains(name) ? std::optional(statuses->at(name)) : std::nullopt;
  }
}

void SlurmExecutor::retry_lost(Entry& entry) {
  const fs::path log = folder_of(entry.queued) / "log";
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
                                           excerpt(entry.queued.node.action.title, 80), entry.status->word));
  send_again(entry);
}

std::optional<Result> SlurmExecutor::take_result(Entry& entry) {
  const fs::path folder = folder_of(entry.queued);
  // A job that Slurm has ended may have taken that for its candidate's death, so its word does not count.
  const bool may_be_whole = !entry.status || entry.status->state == JobState::completed;
  const auto reply =
      may_be_whole && fs::exists(folder / "result") ? packet_in(read_file(folder / "result")) : std::nullopt;
  Result result{entry.queued.node};
  Verdict& verdict = result.evaluation.verdict;
  int runs = 0;
  if (reply) {
    m_allocation.learn_from(*reply);
    reply->at("value").get_to(result.evaluation);
    result.node.runs += runs = reply->at("runs");
    result.node.seconds += reply->at("seconds").get<double>();
  } else if (entry.status && entry.status->word == "OUT_OF_MEMORY" && entry.failures > 0) {
    // The original has run on such a node, and this candidate has now twice outgrown one.
    verdict = verdict_of({Reason::out_of_memory, "Slurm ended its job twice for its memory"});
  } else {
    retry_lost(entry);
    return std::nullopt;
  }
  if (verdict.reason == Reason::out_of_budget) {
    verdict.reason = Reason::inconclusive;
    verdict.detail += ", within its job's share of runs and time under [cluster]";
  }
  const Pairs pairs = is_screen(result.node.action.depth) ? Pairs() : result.evaluation.pairs;
  result.on_commit = [this, folder, runs, pairs, ticket = entry.queued.id](std::optional<NodeId> id) {
    for (int run = 0; run < runs; ++run) m_state.budget().count_run();
    for (const Pair& pair : id ? pairs : Pairs()) m_state.store().save(*id, "gate", pair);
    m_state.store().forget_queued(ticket);
    remove_tree(folder);
  };
  return result;
}

std::optional<Result> SlurmExecutor::next_result() {
  if (m_out.empty()) return std::nullopt;
  for (auto& [id, entry] : m_out) {
    if (std::exchange(entry.is_new, false)) send(entry);
  }
  poll();
  for (auto entry = m_out.begin(); m_is_polled && entry != m_out.end(); ++entry) {
    const auto& status = entry->second.status;
    const bool is_live = status && (status->state == JobState::waiting || status->state == JobState::running);
    auto result = is_live ? std::nullopt : take_result(entry->second);
    if (!result) continue;
    m_out.erase(entry);
    return result;
  }
  return std::nullopt;
}

// The campaign's own node is given back, as a job may be waiting for it.
bool SlurmExecutor::wait() {
  if (m_out.empty()) {
    m_allocation.release_if_idle();
    return false;
  }
  m_allocation.release();
  if (!m_state.is_paused())
    m_state.set_activity(
        fmt::format("{} on the cluster, {} running", count_of(std::ssize(m_out), "job"), backlog().running));
  pause_for(0.1);
  return true;
}

}  // namespace

std::unique_ptr<Executor> make_slurm_executor(CampaignState& state, const Repository& repository,
                                              const fs::path& folder) {
  return state.spec().cluster ? std::make_unique<SlurmExecutor>(state, repository, folder) : nullptr;
}

void cancel_slurm_jobs(const Store& store) {
  if (!store.queued_nodes().empty()) Slurm({}, store.header().id, {}).cancel_jobs();
}

}  // namespace arbor
