#include "propose/agent/agent_runs.h"

#include <algorithm>

#include "base/error.h"
#include "base/secrets.h"
#include "build/builder.h"
#include "exec/mirror.h"
#include "propose/agent/agent_job.h"
#include "workload/run.h"

namespace arbor {

AgentRuns::AgentRuns(const AgentSpec& spec, Evaluator& evaluator, const CampaignState& state, CostBudget& cost_budget,
                     TaskThreads& threads)
    : m_spec(spec),
      m_agent(agent_on_this_machine(spec, evaluator.commands().repository().root())),
      m_evaluator(evaluator),
      m_tree(state.tree()),
      m_commands(evaluator.commands()),
      m_store(state.store()),
      m_cost_budget(cost_budget),
      m_threads(threads) {
  for (const Task& task : m_store.latest_tasks(200)) {
    if (task.worker == "agent") m_dearest = std::max(m_dearest.load(), m_store.bill_of_task(task.id).known_dollars);
  }
}

std::function<Report()> AgentRuns::prepare(const Task& task, const std::string& brief, const std::string& sources) {
  // Where the budget ends before the best version is built, the original's build is a start too.
  Version base = m_evaluator.build(m_tree.best().candidate).value_or(m_evaluator.original().version);
  const Checkouts& checkouts = m_commands.checkouts();
  const Checkout checkout = checkouts.copy_for_agent(checkouts.named(base.build->checkout), task.seat,
                                                     base.candidate.tree, base.build->products);
  const fs::path folder = checkout.sources().top();
  const Repository& repository = m_commands.repository();
  bring_to(sources, std::exchange(base.candidate.tree, sources), repository, checkout.sources());
  // To the agent's own git, that version is HEAD and the checkout is clean.
  remove_tree(folder / ".git");
  repository.lend_history(folder,
                          repository.commit(base.candidate.tree, m_store.header().base, "The version to improve\n"),
                          checkouts.inside(repository.objects()));

  auto job = std::make_shared<AgentJob>(m_agent, m_commands, checkout, base.candidate, brief);
  m_store.save(task.id, 0, {.text = brief});
  std::set<std::string> there = base.build->products;
  for (const auto& [path, state] : list_files(folder)) there.insert(path);
  for (const FileChange& file : repository.files(base.candidate.tree)) {
    if (!base.build->products.contains(file.path)) there.erase(file.path);
  }
  return [this, task, job, checkout, base, there]() mutable {
    const std::shared_ptr<AgentJob> own = std::move(job);  // so that it ends before the seat's next one begins
    return work(task, own->job, checkout, base, there);
  };
}

std::string AgentRuns::patch_in(const fs::path& folder, const Version& base, const std::set<std::string>& there) const {
  const Repository& repository = m_commands.repository();
  const std::string& before = base.candidate.tree;
  // Programs and data that it made to try something are no part of its change.
  constexpr int64_t k_largest_new_file = 2'000'000;
  std::set<std::string> left_out;
  for (const auto& [path, state] : list_files(folder)) {
    if (state.size > k_largest_new_file) left_out.insert(path);
  }
  for (const FileChange& file : left_out.empty() ? std::vector<FileChange>() : repository.files(before))
    left_out.erase(file.path);
  left_out.insert(there.begin(), there.end());
  const std::string after = repository.snapshot(folder, before, m_commands.spec(), left_out);
  FileContents programs;
  for (const FileChange& change : repository.changes(before, after)) {
    if (change.mode.starts_with("100") && change.earlier_blob.empty() &&
        repository.blob(change.blob).find('\0') != std::string::npos)
      programs[change.path];
  }
  return repository.diff(before, repository.with_files(after, programs, {}));
}

Report AgentRuns::work(const Task& task, Job job, const Checkout& checkout, const Version& base,
                       const std::set<std::string>& there) {
  // Until a run has shown what one costs, it gets all that is left, and the others wait.
  constexpr double k_all = 1e9;
  const bool is_free = m_spec.price == Price{};
  const CostBudget::Hold hold = m_cost_budget.hold(m_dearest, is_free ? 0 : m_dearest > 0 ? 2 * m_dearest : k_all);
  if (!hold)
    return {ModelFailure{ModelFailure::Kind::out_of_money, "the budget cannot pay for another run of the agent"}};
  const bool has_budget = m_cost_budget.has_budget() && !is_free;
  if (has_budget) job.environment["ARBOR_BUDGET_USD"] = fmt::format("{:.4f}", *hold);
  // Paid for from its start: if it is stopped, nobody learns what it cost.
  const int64_t unknown = is_free ? 0 : 1;
  const double feared = has_budget ? *hold : 0;
  m_store.charge(task, {.requests = 1, .unpriced = unknown, .feared_dollars = feared});
  const Finished finished = m_threads.run_aside(job);
  const AgentOutput output = read_agent_output(finished);
  const Bill bill = bill_for(output.charge.value_or(Charge{}), output.charge || is_free ? m_spec.price : std::nullopt);
  m_cost_budget.pay(bill.dollars().value_or(feared));
  m_dearest = std::max(m_dearest.load(), bill.known_dollars);
  m_store.charge(task, {bill.usage, 0, bill.unpriced - unknown, bill.known_dollars, bill.dollars() ? -feared : 0});
  m_store.save(task.id, 1, {Speaker::model, clipped(finished.out + finished.err, 200'000)});

  Report report{.action = {.summary = excerpt(output.summary, 1500)}};
  try {
    if (const std::string patch = patch_in(checkout.sources().top(), base, there); !patch.empty())
      report.action.change.patches = {patch};
  } catch (const Error& error) {
    // A full disk shows again at the next write.
    if (error.fault() == Fault::interrupted) throw;
    return {.outcome = "what it left in the checkout cannot be taken: " + excerpt(error.what(), 300)};
  }
  const auto failure = failure_of(finished, "the agent", Reason::bench_failed);
  report.outcome = !report.action.change.empty() ? "wrote a change"
                   : failure                     ? failure->detail
                             : "the agent changed nothing. " + excerpt(output.error + output.summary, 300);
  if (report.action.change.empty() && finished.ending == Ending::exited &&
      (finished.code == 126 || finished.code == 127))
    throw Error(Fault::usage, "cannot start command under [agent]: {}. Install it, or correct the command",
                excerpt(output.error, 300));
  if (report.action.change.empty() && output.lacks_login)
    throw Error(Fault::usage, "the agent is not logged in: {}. Log in, or name its key's variable in env under [agent]",
                excerpt(output.error, 300));
  if (report.action.change.empty() && output.is_over_limit)
    return {ModelFailure{ModelFailure::Kind::unavailable, "the agent has hit a limit: " + excerpt(output.error, 300)}};
  if (has_budget && !bill.dollars() && m_dearest == 0)
    report.failure = {ModelFailure::Kind::out_of_money,
                      "the agent did not say what it cost, so all of it counts as spent. If it reports only tokens, "
                      "give its price under [agent]"};
  return report;
}

}  // namespace arbor
