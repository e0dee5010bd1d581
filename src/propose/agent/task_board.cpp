#include "propose/agent/task_board.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/secrets.h"
#include "propose/agent/balance.h"
#include "propose/agent/differential_tests.h"
#include "propose/agent/prompts.h"
#include "propose/retry/constraint_set.h"
#include "store/traits.h"

namespace arbor {
namespace {

constexpr int k_most_attempts = 3;
constexpr size_t k_longest_earlier_patch = 30'000;

Mandate again(Mandate mandate, const Change& earlier, const std::string& prompt) {
  ++mandate.attempt;
  mandate.earlier = clipped(join(earlier.patches, ""), k_longest_earlier_patch);
  if (!prompt.empty() && !mandate.instructions.starts_with(prompt_text(prompt)))
    mandate.instructions = prompt_text(prompt) + mandate.instructions;
  return mandate;
}

}  // namespace

TaskBoard::TaskBoard(const ProposerSetup& setup, TreeSearches& searches)
    : m_state(setup.state),
      m_sources(setup.sources),
      m_constraints(setup.constraints),
      m_tree(m_state.tree()),
      m_model_pool(*setup.models),
      m_searches(searches),
      m_first_new(m_tree.next_id()) {
  for (const Task& task : m_state.store().open_tasks()) m_open[task.id] = task;
  take_verdicts();
  for (const auto& [id, task] : m_open) {
    if (const auto& lineage = task.action.lineage ? task.action.lineage : task.mandate.lineage)
      m_searches.explorer_of(*lineage).resume(*lineage);
  }
}

const Task& TaskBoard::put(Task task) {
  m_state.store().save(task);
  return m_open[task.id] = std::move(task);
}

void TaskBoard::close(Task task, const std::string& outcome) {
  task.stage = Stage::closed;
  task.outcome = outcome;
  if (task.node) task.action = {};  // the node has it
  task.mandate.earlier.clear();
  m_state.store().save(task);
  m_open.erase(task.id);
  m_closed_writers += task.duty == Duty::write ? 1 : 0;
  const auto shares_test = [&](const auto& entry) { return entry.second.tested_by == task.tested_by; };
  if (m_open.contains(task.tested_by) && std::ranges::none_of(m_open, shares_test))
    close(m_open.at(task.tested_by), "it is no longer needed");
}

// A test takes as long to write as a patch, so the two are written side by side.
void TaskBoard::begin_test(Task& writer) {
  const Mandate& mandate = writer.mandate;
  if (writer.tested_by != 0 || writer.seat != 0 || mandate.attempt > 1 || mandate.lineage || mandate.target.empty() ||
      m_model_pool.client_for(Duty::test) == nullptr || !has_differential_tests(m_state.spec()))
    return;
  // Rival designs for one path share a test.
  const auto shared = std::ranges::find_if(m_open, [&](const auto& entry) {
    return entry.second.duty == Duty::test && entry.second.about == 0 && entry.second.mandate.target == mandate.target;
  });
  writer.tested_by =
      shared != m_open.end()
          ? shared->first
          : put({.duty = Duty::test, .stage = Stage::working, .mandate = mandate, .base = m_tree.best().id}).id;
  put(writer);
}

void TaskBoard::propose(const Mandate& mandate) {
  const auto is_same = [&](const auto& entry) {
    return entry.second.duty == Duty::write && entry.second.mandate.title == mandate.title &&
           entry.second.stage == Stage::proposed;
  };
  if (std::ranges::none_of(m_open, is_same)) put({.mandate = mandate});
}

void TaskBoard::drop(const Task& task, const std::string& why) {
  if (const auto& lineage = task.mandate.lineage) m_searches.explorer_of(*lineage).give_up(*lineage);
  ++m_barren;
  m_last_barren = why;
  m_state.observer().on_note(fmt::format("Task {} gave no candidate: {}", task.id, excerpt(why, 300)));
  close(task, why);
}

std::optional<std::string> TaskBoard::objection_to(const Change& change, bool is_of_best) const {
  if (const auto twin = is_of_best ? m_known.twin_of(change) : std::nullopt)
    return fmt::format("its change is that of #{}", *twin);
  if (std::ranges::any_of(change.patches, holds_secret)) return "its patch holds a key, which cannot be stored";
  const Traits traits = traits_after(change, m_tree.best().candidate, m_state.spec());
  for (const Constraint& constraint : m_tree.constraints()) {
    if (!change.knobs.empty() && constraint.forbids(traits)) return "it breaks a constraint: " + constraint.text();
  }
  return std::nullopt;
}

// It is not reviewed, as most expansions lose anyway, and its patch stays one of its parent's sources.
void TaskBoard::take_expansion(Task task) {
  Action& action = task.action;
  const Lineage& asked = *task.mandate.lineage;
  const auto candidate = m_sources.changed(m_tree.at(asked.parent).candidate, action.change);
  if (!candidate) return drop(task, candidate.error().detail);
  const auto lineage = m_searches.explorer_of(asked).admit(asked, candidate->tree);
  if (!lineage) return drop(task, lineage.error());
  action.lineage = *lineage;
  action.kernel = task.mandate.target;
  action.depth = Depth::screen_then_gate;
  task.stage = Stage::ready;
  put(task);
}

void TaskBoard::take_change(Task task, const Report& report) {
  if (report.action.change.empty()) return drop(task, report.failure ? report.failure->detail : report.outcome);
  if (const auto objection = objection_to(report.action.change, !task.mandate.lineage)) return drop(task, *objection);
  task.action = report.action;
  task.advantage = report.advantage;
  if (const std::string& summary = task.action.summary; task.action.title.empty() && task.mandate.lineage)
    task.action.title = excerpt(summary.substr(0, summary.find(". ")), 100);
  if (task.action.title.empty()) task.action.title = task.mandate.title;
  task.action.category = task.mandate.layer;
  task.action.origin = Origin::specialist;
  task.action.sources = task.mandate.sources;
  task.action.task = task.id;
  task.action.target = task.mandate.target;
  if (task.mandate.lineage) return take_expansion(task);
  task.stage = m_model_pool.client_for(Duty::review) == nullptr ? Stage::ready : Stage::in_review;
  if (task.stage == Stage::in_review)
    task.about = put({.duty = Duty::review,
                      .stage = Stage::working,
                      .mandate = {.title = task.mandate.title, .attempt = task.mandate.attempt},
                      .base = task.base,
                      .about = task.id})
                     .id;
  put(task);
}

void TaskBoard::test_patch(Task& writer, NodeId base) {
  writer.stage = Stage::in_review;
  writer.tested_by = put({.duty = Duty::test,
                          .stage = Stage::working,
                          .mandate = {.title = writer.mandate.title, .attempt = writer.mandate.attempt},
                          .base = base,
                          .about = writer.id,
                          .tested_by = writer.tested_by})
                         .id;
}

// Two patches that merge cleanly may still break each other.
bool TaskBoard::was_tested_on_other_code(const Task& writer) const {
  const auto test = m_state.store().task(writer.tested_by);
  return test && writer.action.veto.empty() && writer.action.difference.empty() &&
         m_tree.at(test->base).candidate.tree != m_tree.best().candidate.tree &&
         !m_state.store().differential_tests().empty();
}

// A change that passes its review goes on to the differential tests.
void TaskBoard::take_review(const Task& task, const Report& report) {
  Task writer = m_open.at(task.about);
  (task.duty == Duty::review ? writer.action.veto : writer.action.difference) = report.veto;
  if (task.duty == Duty::review && report.veto.empty() && has_differential_tests(m_state.spec())) {
    test_patch(writer, task.base);
  } else {
    writer.stage = Stage::ready;
  }
  put(writer);
  if (report.failure || report.veto_is_void)
    m_state.note(fmt::format("The Critic's {} of task {}: {}", name_of(task.duty), writer.id,
                             report.failure ? "not made, as " + report.failure->detail : report.outcome));
}

void TaskBoard::take_diagnosis(const Task& task, const Report& report) {
  const Node& node = m_tree.at(*task.node);
  if (!report.failure)
    m_state.observer().on_note(fmt::format("Critic on #{}: {}", node.id, excerpt(report.outcome, 300)));
  if (report.constraint) {
    const auto constraint = founded(*report.constraint, m_tree, m_state.spec());
    if (constraint) m_constraints.constrain(*constraint);
    if (!constraint) m_state.note("The Critic's constraint has no effect, as " + constraint.error());
  }
  if (report.mandates.empty() || node.action.change.patches.empty() || task.mandate.attempt >= k_most_attempts) return;
  Mandate mandate = report.mandates[0];
  if (mandate.target.empty()) mandate.target = task.mandate.target;
  mandate.layer = task.mandate.layer;
  mandate.share = task.mandate.share;
  mandate.attempt = task.mandate.attempt;
  mandate.sources = {node.id};
  propose(again(mandate, node.action.change, ""));
}

void TaskBoard::take_report(Task task, const Report& report) {
  m_state.store().together([&] {
    if (!report.escalation.empty())
      m_state.escalate(fmt::format("the {}'s model says: {}", role_of(task.duty), report.escalation));
    for (const Finding& finding : report.findings) m_state.store().save(with_recorded_evidence(finding, m_tree));
    if (task.duty == Duty::write) return take_change(task, report);
    if (task.duty == Duty::diagnose) take_diagnosis(task, report);
    for (const Mandate& mandate : task.duty == Duty::plan ? report.mandates : std::vector<Mandate>()) propose(mandate);
    if ((task.duty == Duty::review || task.duty == Duty::test) && m_open.contains(task.about))
      take_review(task, report);
    task.script = report.script;
    if (task.duty == Duty::test) task.mandate.target = report.tested;
    close(task, report.failure ? report.failure->detail : report.outcome);
  });
}

void TaskBoard::follow_up(const Task& task, const Node& node) {
  const bool may_teach = node.failed() || node.verdict->effect || node.ended(Reason::no_effect);
  if (node.ended(Outcome::kept) || node.ended(Reason::out_of_budget) || !may_teach || node.action.lineage) return;
  Mandate mandate = task.mandate;
  mandate.sources = {node.id};
  if (!node.action.difference.empty()) {  // which is diagnosis enough
    if (mandate.attempt < k_most_attempts) propose(again(mandate, node.action.change, "repair"));
  } else if (m_model_pool.client_for(Duty::diagnose) != nullptr) {
    put({.duty = Duty::diagnose,
         .stage = Stage::working,
         .mandate = mandate,
         .base = m_tree.best().id,
         .node = node.id});
  } else if (node.failed() && mandate.attempt == 1) {
    propose(again(mandate, node.action.change, "repair"));
  }
}

// What arithmetic can explain costs no tokens.
void TaskBoard::ask_about_failures(const Node& node) {
  constexpr size_t k_puzzling = 3;
  if (node.id < m_first_new || !node.failed() || !node.action.change.patches.empty() ||
      m_model_pool.client_for(Duty::diagnose) == nullptr)
    return;
  m_puzzles.push_back(node.id);
  std::erase_if(m_puzzles, [&](NodeId id) { return m_constraints.causes().explains(m_tree.at(id)); });
  if (m_puzzles.size() < k_puzzling << std::min(m_questions, 10)) return;
  ++m_questions;
  m_puzzles.clear();
  put({.duty = Duty::diagnose,
       .stage = Stage::working,
       .mandate = {.title = node.action.title},
       .base = m_tree.best().id,
       .node = node.id});
}

void TaskBoard::take_verdicts() {
  for (; m_unseen < m_tree.next_id() && m_tree.at(m_unseen).verdict; ++m_unseen) {
    const Node& node = m_tree.at(m_unseen);
    m_known.tell(node);
    ask_about_failures(node);
    // An expansion that the budget cut short is offered again, as no Orchestrator remembers it.
    if (!m_open.contains(node.action.task) || node.ended(Reason::voided) ||
        (node.action.lineage && node.was_cut_short()))
      continue;
    m_barren = 0;
    m_state.store().together([&] {
      Task task = m_open.at(node.action.task);
      task.node = node.id;
      for (const TaskId first : {task.about, task.tested_by}) {
        for (auto check = m_state.store().task(first); check; check = m_state.store().task(check->tested_by)) {
          check->node = node.id;
          m_state.store().save(*check);
        }
      }
      close(task, fmt::format("#{} {}", node.id, name_of(node.verdict->outcome())));
      follow_up(task, node);
      for (const auto& [id, rival] : std::map(m_open)) {
        if (rival.race != 0 && rival.race == task.race && node.ended(Outcome::kept) && rival.stage == Stage::working)
          close(rival, fmt::format("{} won the race", task.worker));
      }
    });
  }
}

// A design that its writer measured as faster than the later keeps that it clashes with may take their place.
Attempt<Candidate> TaskBoard::in_place_of_rivals(const Task& task) const {
  const auto later = std::ranges::upper_bound(m_tree.keeps(), task.base, {}, &Keep::node);
  auto version = m_sources.assembled(m_tree, {m_tree.keeps().begin(), later}).and_then([&](const Candidate& base) {
    return m_sources.changed(base, task.action.change);
  });
  double displaced = 0;
  for (auto keep = later; version && keep != m_tree.keeps().end(); ++keep) {
    if (const auto both = m_sources.with_keep(*version, *keep, m_tree)) {
      version = both;
    } else {
      const auto& effect = m_tree.at(keep->node).verdict->effect;
      displaced += effect ? effect->advantage : INFINITY;
    }
  }
  return task.advantage > displaced ? version : tl::unexpected(Failure{Reason::conflict});
}

std::optional<Proposal> TaskBoard::next_change(const std::vector<const Node*>& pending, double least_advantage) {
  std::set<TaskId> out;
  for (const Node* node : pending) out.insert(node->action.task);
  const Candidate& best = m_tree.best().candidate;
  for (auto ready = m_open.begin(); ready != m_open.end();) {
    if (ready->second.stage != Stage::ready || out.contains(ready->first) ||
        ready->second.advantage < least_advantage) {
      ++ready;
      continue;
    }
    Task task = (ready++)->second;
    if (const auto& lineage = task.action.lineage) {
      if (lineage->parent < m_first_new) m_sources.revive(m_tree.at(lineage->parent), m_tree);
      return Proposal{.action = task.action, .is_ready = true, .score = Score{}};
    }
    Change& change = task.action.change;
    auto candidate = m_sources.changed(best, change);
    if (!candidate) candidate = in_place_of_rivals(task);
    if (!candidate) {
      const bool is_redone = task.mandate.attempt < k_most_attempts && task.race == 0;
      m_state.observer().on_note(
          fmt::format("Task {}'s change clashes with a later keep{}", task.id, is_redone ? ", and is done again" : ""));
      if (is_redone) propose(again(task.mandate, change, "redo"));
      close(task, "its change clashes with a later keep");
      continue;
    }
    change.patches = {m_sources.diff(best.tree, candidate->tree)};
    const auto objection =
        candidate->tree == best.tree ? "the best version has its change already" : objection_to(change);
    if (!objection && was_tested_on_other_code(task)) {
      m_state.store().together([&] {
        test_patch(task, m_tree.best().id);
        put(task);
      });
      continue;
    }
    if (!objection) return Proposal{.action = task.action, .is_ready = true, .score = task.score.value_or(Score{})};
    drop(task, *objection);
  }
  return std::nullopt;
}

}  // namespace arbor
