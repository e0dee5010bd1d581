#include "campaign/assignments.h"

#include <algorithm>

#include "agents/briefs.h"
#include "agents/expansion_brief.h"
#include "agents/model_critic.h"
#include "agents/planner.h"
#include "agents/prompts.h"
#include "base/error.h"
#include "campaign/experiments.h"
#include "exec/hardware.h"

namespace arbor {
namespace {

constexpr size_t k_outside_bytes = 32'000;  // such an agent reads the rest for itself

std::string statement_for(const Spec& spec) {
  constexpr size_t k_longest = 1'000'000;
  if (spec.search.statement.empty()) return "";
  if (!fs::is_regular_file(spec.search.statement))
    throw Error(Fault::usage,
                "statement under [search] names {}, which is not a file. Write the task there, or take the key out",
                spec.search.statement);
  return decode_text(read_user_file(spec.search.statement, k_longest));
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

Situation situation_of(const Project& project, const Spec& spec, const Header& header, const Tree& tree,
                       const Skills& skills) {
  return {.spec = spec,
          .repository = project.repository(),
          .tree = tree,
          .skills = skills,
          .hardware = describe(this_machine()),
          .has_same_output = header.baseline.same_output,
          .statement = statement_for(spec),
          .campaign = header.id};
}

void catch_up(Situation& situation, const Store& store) {
  situation.findings = store.latest_findings(16);
  situation.hints = store.header().hints;
  situation.tasks = store.latest_tasks(16);
  std::erase_if(situation.tasks, [](const Task& task) { return task.stage != Stage::closed || task.node; });
  std::ranges::copy(store.open_tasks(), std::back_inserter(situation.tasks));
}

std::string outside_brief(const std::string& prompt, const Situation& situation, const Mandate& mandate) {
  return system_text(prompt, {mandate.layer}, situation.skills, k_outside_bytes) +
         writer_brief(situation, mandate, k_outside_bytes);
}

Assignments::Assignments(Session& session, const Roster& roster, const KnownPatches& known, Workers& workers,
                         const std::map<std::string, Bill>& bills)
    : m_session(session),
      m_store(session.ledger().store()),
      m_roster(roster),
      m_skills(skills_for(session.spec(), session.ledger().observer())),
      m_situation(situation_of(session.project(), session.spec(), session.ledger().header(), session.ledger().tree(),
                               m_skills)),
      m_library{session.spec(), session.project().repository(), m_skills, session.memory().finder()},
      m_purse(session.spec().budget.cost, dollars_spent(bills)),
      m_testbed([&](const Experiment& experiment) {
        return workers.in_turn([&session, &known, experiment] {
          session.ledger().set_activity(fmt::format("a specialist's {}", experiment.kind));
          return carry_out(experiment, session.bench(), known);
        });
      }) {
  for (const Duty duty : {Duty::plan, Duty::write, Duty::review}) {
    const auto bill = bills.find(std::string(role_of(duty)));
    if (Voice* voice = roster.voice_for(duty); voice != nullptr && bill != bills.end())
      voice->dearest =
          std::max(voice->dearest.load(),
                   bill->second.known_dollars / static_cast<double>(std::max<int64_t>(bill->second.requests, 1)));
  }
  if (const auto& agent = session.spec().team.agent)
    m_agent.emplace(*agent, session.bench(), m_store, m_purse, workers);
}

const Situation& Assignments::present_situation() {
  catch_up(m_situation, m_store);
  m_situation.seconds_left = std::max(m_session.ledger().left().seconds, 0.0);
  return m_situation;
}

std::function<Report()> Assignments::expansion_for(const Task& task) {
  m_situation.hints = m_session.ledger().header().hints;
  const std::string& tree = m_situation.tree.at(task.base).candidate.tree;
  if (m_agent)
    return m_agent->prepare(
        task, prompt_text("agent") + expansion_brief(m_situation, m_library, task.mandate, 2 * k_outside_bytes), tree);
  Voice& voice = *m_roster.voice_for(task.duty, task.seat);
  return [this, task, &voice, tree, path = sole_source(m_situation, task.mandate),
          brief = expansion_brief(m_situation, m_library, task.mandate, voice.brief_bytes())] {
    return expand_with_model({task, m_store, m_purse, voice}, m_library, tree, brief, path);
  };
}

std::function<Report()> Assignments::work_for(const Task& task, const Action& reviewed, size_t wanted) {
  if (task.mandate.lineage) return expansion_for(task);
  const Situation& now = present_situation();
  if (task.duty == Duty::write && m_agent)
    return m_agent->prepare(task, outside_brief("agent", now, task.mandate), now.tree.best().candidate.tree);
  Voice& voice = *m_roster.voice_for(task.duty, task.seat);
  const size_t bytes = voice.brief_bytes();
  const std::string brief = task.duty == Duty::plan     ? plan_brief(now, wanted, bytes)
                            : task.duty == Duty::write  ? writer_brief(now, task.mandate, bytes)
                            : task.duty == Duty::review ? review_brief(now, reviewed, bytes)
                                                        : diagnosis_brief(now, now.tree.at(*task.node), bytes);
  return [this, task, &voice, brief, tree = now.tree.at(task.base).candidate.tree, change = reviewed.change] {
    const Desk desk{task, m_store, m_purse, voice};
    if (task.duty == Duty::plan) return plan_with_model(desk, m_library, tree, brief);
    if (task.duty == Duty::write) return write_with_model(desk, m_library, m_testbed, tree, brief);
    return task.duty == Duty::review ? review_with_model(desk, m_library, change, brief)
                                     : diagnose_with_model(desk, m_library, tree, brief);
  };
}

}  // namespace arbor
