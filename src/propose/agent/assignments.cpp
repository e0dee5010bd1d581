#include "propose/agent/assignments.h"

#include <algorithm>

#include "base/error.h"
#include "exec/hardware.h"
#include "propose/agent/briefs.h"
#include "propose/agent/expansion_brief.h"
#include "propose/agent/experiments.h"
#include "propose/agent/model_critic.h"
#include "propose/agent/planner.h"
#include "propose/agent/prompts.h"

namespace arbor {
namespace {

constexpr size_t k_outside_bytes = 32'000;  // such an agent reads the rest for itself
constexpr double k_slow_check_seconds = 3;
constexpr double k_least_writers_seconds = 300;  // less is too little for a new design

std::string statement_for(const Spec& spec) {
  constexpr size_t k_longest = 1'000'000;
  if (spec.search.statement.empty()) return "";
  if (!fs::is_regular_file(spec.search.statement))
    throw Error(Fault::usage,
                "statement under [search] names {}, which is not a file. Write the task there, or take the key out",
                spec.search.statement);
  return read_user_text(spec.search.statement, k_longest);
}

double dollars_spent(const std::map<std::string, Bill>& bills) {
  double sum = 0;
  for (const auto& [role, bill] : bills) sum += bill.known_dollars + bill.feared_dollars;
  return sum;
}

}  // namespace

Skills skills_for(const Spec& spec, Observer& observer) {
  std::vector<fs::path> folders{arbor_home() / "skills"};
  for (const std::string& folder : spec.search.skills) {
    if (!fs::is_directory(folder))
      throw Error(Fault::usage, "skills under [search] names {}, which is not a folder. Make it, or take it out",
                  folder);
    folders.emplace_back(folder);
  }
  return {folders, [&](const std::string& text) { observer.on_warning(text); }};
}

BriefContext brief_context_of(const Repository& repository, const Spec& spec, const Header& header, const Tree& tree,
                              const Skills& skills) {
  return {.spec = spec,
          .repository = repository,
          .tree = tree,
          .skills = skills,
          .hardware = describe(this_machine()),
          .has_same_output = header.baseline.same_output,
          .timed_unit = header.baseline.follows_clock ? header.baseline.reported_unit : 0,
          .units = header.baseline.units,
          .statement = statement_for(spec),
          .campaign = header.id};
}

void catch_up(BriefContext& context, const Store& store) {
  context.findings = store.latest_findings(16);
  context.hints = store.header().hints;
  context.tasks = store.latest_tasks(16);
  std::erase_if(context.tasks, [](const Task& task) { return task.stage != Stage::closed || task.node; });
  std::ranges::copy(store.open_tasks(), std::back_inserter(context.tasks));
}

std::string outside_brief(const std::string& prompt, const BriefContext& context, const Mandate& mandate) {
  return system_text(prompt, {mandate.layer}, context.skills, k_outside_bytes) +
         writer_brief(context, mandate, k_outside_bytes);
}

Assignments::Assignments(const ProposerSetup& setup, const KnownPatches& known, TaskThreads& threads,
                         const std::map<std::string, Bill>& bills)
    : m_state(setup.state),
      m_sources(setup.sources),
      m_store(setup.state.store()),
      m_model_pool(*setup.models),
      m_skills(skills_for(setup.spec, setup.state.observer())),
      m_context(brief_context_of(setup.executor.evaluator().commands().repository(), setup.spec, setup.state.header(),
                                 setup.state.tree(), m_skills)),
      m_library{setup.spec, m_context.repository, m_skills, setup.find_lessons},
      m_cost_budget(setup.spec.budget.cost, dollars_spent(bills)),
      m_run_experiment(
          [this, &threads, &known, &executor = setup.executor, &sources = setup.sources](const Experiment& experiment) {
            // Shared, as an interrupt may end this thread before its turn is over.
            const auto observed = std::make_shared<Observation>();
            threads.in_turn([&, experiment, observed] {
              m_state.set_activity(fmt::format("a model's {}", experiment.kind));
              *observed = carry_out(experiment, m_state, executor.evaluator(), sources, known);
              return ToolText();
            });
            return *observed;
          }),
      m_tests(setup.state, setup.executor, setup.sources, threads) {
  for (const Duty duty : {Duty::plan, Duty::write, Duty::review}) {
    const auto bill = bills.find(std::string(role_of(duty)));
    if (ModelClient* client = m_model_pool.client_for(duty); client != nullptr && bill != bills.end())
      client->dearest =
          std::max(client->dearest.load(),
                   bill->second.known_dollars / static_cast<double>(std::max<int64_t>(bill->second.requests, 1)));
  }
  if (const auto& agent = setup.spec.team.agent)
    m_agent.emplace(*agent, setup.executor.evaluator(), m_state, m_cost_budget, threads);
}

const BriefContext& Assignments::present_context() {
  catch_up(m_context, m_store);
  m_context.seconds_left = std::max(m_state.budget().search_seconds_left(), 0.0);
  // Where there is time for it, some is left for the steps that build on the patch.
  const double usable = std::max(m_context.seconds_left - m_state.budget().patch_seconds(), m_context.seconds_left / 3);
  m_context.writers_seconds = std::max({0.6 * usable, std::min(usable, k_least_writers_seconds), 1.0});
  return m_context;
}

std::function<Report()> Assignments::expansion_for(const Task& task) {
  m_context.hints = m_state.header().hints;
  const std::string& tree = m_context.tree.at(task.base).candidate.tree;
  if (m_agent)
    return m_agent->prepare(
        task, prompt_text("agent") + expansion_brief(m_context, m_library, task.mandate, 2 * k_outside_bytes), tree);
  ModelClient& client = *m_model_pool.client_for(task.duty, task.seat);
  return [this, task, &client, tree, path = sole_source(m_context, task.mandate),
          brief = expansion_brief(m_context, m_library, task.mandate, client.brief_bytes())] {
    return expand_with_model({task, m_store, m_cost_budget, client}, m_library, tree, brief, path);
  };
}

std::string Assignments::tests_text(const Task& writer) const {
  if (!has_differential_tests(m_context.spec) || m_model_pool.client_for(Duty::test) == nullptr) return "";
  const auto& sources = writer.mandate.sources;
  return prompt_text("tested") +
         (sources.empty() ? "" : m_tests.script_behind(m_context.tree.at(sources[0]).action.difference));
}

Workbench Assignments::workbench_for(const Task& task) {
  const Candidate& base = m_context.tree.at(task.base).candidate;
  Workbench workbench{.run_experiment = m_run_experiment,
                      .seconds = m_context.writers_seconds,
                      .has_slow_check = m_state.budget().check_seconds() > k_slow_check_seconds};
  std::erase_if(m_fastest_drafts, [](const auto& entry) { return entry.second.expired(); });
  m_fastest_drafts[task.id] = workbench.fastest;
  if (has_differential_tests(m_context.spec))
    workbench.find_difference = [this, base, shown = std::set<std::string>()](const Change& change) mutable {
      const std::string difference = m_tests.first_difference(base, change);
      const std::string script = m_tests.script_behind(difference);
      return script.empty() || !shown.insert(script).second ? difference : difference + "\n" + script;
    };
  if (task.mandate.sources.empty()) return workbench;
  const Strings& patches = m_context.tree.at(task.mandate.sources[0]).action.change.patches;
  if (const auto earlier = m_sources.changed(base, {.patches = patches}); earlier && earlier->tree != base.tree)
    workbench.earlier_tree = earlier->tree;
  return workbench;
}

std::optional<Report> Assignments::fastest_draft(TaskId task) const {
  const auto draft = m_fastest_drafts.contains(task) ? m_fastest_drafts.at(task).lock() : nullptr;
  return draft ? draft->get() : std::nullopt;
}

std::function<Report()> Assignments::work_for(const Task& task, const Action& reviewed, size_t wanted, bool may_ask) {
  if (task.mandate.lineage) return expansion_for(task);
  const BriefContext& now = present_context();
  if (task.duty == Duty::write && m_agent)
    return m_agent->prepare(task, outside_brief("agent", now, task.mandate), now.tree.best().candidate.tree);
  ModelClient& client = *m_model_pool.client_for(task.duty, task.seat);
  if (task.duty == Duty::test)
    return m_tests.prepare({task, m_store, m_cost_budget, client}, m_library, now, reviewed.change, may_ask);
  const size_t bytes = client.brief_bytes();
  const std::string brief = task.duty == Duty::plan     ? plan_brief(now, wanted, bytes)
                            : task.duty == Duty::write  ? writer_brief(now, task.mandate, bytes) + tests_text(task)
                            : task.duty == Duty::review ? review_brief(now, reviewed, bytes)
                                                        : diagnosis_brief(now, now.tree.at(*task.node), bytes);
  return [this, task, &client, brief, tree = now.tree.at(task.base).candidate.tree, change = reviewed.change,
          workbench = task.duty == Duty::write ? workbench_for(task) : Workbench()] {
    const ModelTask model_task{task, m_store, m_cost_budget, client};
    if (task.duty == Duty::plan) return plan_with_model(model_task, m_library, m_run_experiment, tree, brief);
    if (task.duty == Duty::write) return write_with_model(model_task, m_library, workbench, tree, brief);
    return task.duty == Duty::review ? review_with_model(model_task, m_library, change, brief)
                                     : diagnose_with_model(model_task, m_library, tree, brief);
  };
}

}  // namespace arbor
