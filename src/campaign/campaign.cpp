#include "campaign/campaign.h"

#include <fmt/format.h>

#include <algorithm>

#include "campaign/diagnosis.h"
#include "campaign/stability.h"
#include "campaign/starting_points.h"
#include "measure/calibrate.h"
#include "propose/agent/hot_spots.h"
#include "propose/mcts/explorer.h"

namespace arbor {
namespace {

constexpr int k_most_original_failures = 3;

}  // namespace

void Campaign::prepare() {
  Baseline& baseline = m_state.baseline();
  Budget& budget = m_state.budget();
  if (m_tree.nodes().empty()) baseline = {};
  m_state.set_activity("building the baseline");
  Evaluator& evaluator = m_executor.evaluator();
  for (const std::string& warning : evaluator.original().warnings) m_state.warn(warning);
  if (m_state.is_budgeted()) budget.allow_all_but({});
  if (m_tree.nodes().empty() || (baseline.is_rough && budget.affords(3, 3 * baseline.run_seconds))) {
    Node root = measure_baseline(evaluator, m_state);
    if (m_tree.nodes().empty()) record(root);
  }
  if (!baseline.output && !baseline.is_rough) {
    for (const std::string& warning : evaluator.calibrate(Scope::output).warnings) m_state.warn(warning);
  }
  budget.allow({});
  on_record(true);  // first, as publishing makes the kept trees again if git has collected them
  restore_best(evaluator, m_state);
}

void Campaign::settle_unfinished(bool finish_it) {
  Node node = m_tree.nodes().back();
  if (node.verdict) return;
  const bool is_still_allowed = std::ranges::all_of(
      node.action.change.knobs, [&](const auto& knob) { return spec().accepts(knob.first, knob.second); });
  if (finish_it && is_still_allowed) {
    m_state.set_budgeted(node.action.origin != Origin::user);
    attempt(node);
    m_state.set_budgeted(true);
    return;
  }
  node.verdict = verdict_of({Reason::voided, "it was interrupted"});
  record(node);
}

std::optional<Verdict> Campaign::place(Node& node) const {
  const Action& action = node.action;
  const Node& incumbent = m_tree.incumbent_for(action);
  node.parent = action.lineage ? action.lineage->parent : incumbent.id;
  node.rival = node.parent == incumbent.id ? std::nullopt : std::optional(incumbent.id);
  Candidate from = incumbent.candidate;
  from.tree = m_tree.at(*node.parent).candidate.tree;
  const auto candidate = m_sources.changed(from, action.change);
  node.candidate = candidate.value_or(from);
  if (!candidate) return verdict_of(candidate.error());
  if (!action.difference.empty()) return verdict_of({Reason::wrong_output, action.difference});
  return action.veto.empty() ? std::nullopt : std::optional(verdict_of({Reason::vetoed, action.veto}));
}

void Campaign::submit(Node node) {
  if (node.action.opens_subtree()) {
    node = measure_subtree_root(node.action, m_executor, m_state);
    return record(node);
  }
  if (const auto verdict = place(node)) {
    commit({node, {*verdict}});
  } else {
    m_executor.submit(node);
  }
}

NodeId Campaign::attempt(Node node) {
  const auto verdict = place(node);
  const NodeId id = *commit(verdict ? Result{node, {*verdict}} : m_executor.evaluate_now(node));
  if (!m_tree.at(id).ended(Reason::voided)) return id;
  node.action.sources = {id};
  return attempt(node);
}

std::optional<NodeId> Campaign::commit(Result result) {
  Node& node = result.node;
  const Evaluation& evaluation = result.evaluation;
  const std::string& kernel = node.action.kernel;
  const bool is_up_to_date = node.incumbent() == m_tree.incumbent_for(node.action).id;
  if (evaluation.verdict.outcome() == Outcome::kept && !is_up_to_date) {
    m_state.observer().on_note(fmt::format("\"{}\" beat #{}, and is measured again on the present best",
                                           excerpt(node.action.title, 80), node.incumbent()));
    m_state.store().together([&] {
      result.on_commit(std::nullopt);
      submit(node);
    });
    return std::nullopt;
  }

  node.id = m_state.id_for_next_verdict();
  node.verdict = evaluation.verdict;
  if (!kernel.empty() && node.ended(Outcome::kept)) node.verdict->reason = Reason::micro_win;
  // A subtree's leader is not withdrawn, so trying again might never end.
  if (!kernel.empty() && evaluation.is_void()) node.verdict->reason = Reason::inconclusive;
  // The best version is its keeps' patches, one upon another.
  if (node.action.lineage && node.ended(Outcome::kept))
    node.action.change.patches = {m_sources.diff(best().tree, node.candidate.tree)};
  refine(kernel.empty() ? m_state.baseline() : m_state.header().micro_baselines[kernel], evaluation.pairs,
         kernel.empty() ? spec().objective : micro_objective(), node.incumbent() == k_root);
  record(node, [&] { result.on_commit(node.id); });
  if (evaluation.is_void() && kernel.empty() && is_up_to_date) stabilise(*this, *evaluation.failed);
  return node.id;
}

std::string Campaign::diagnosis_of(const Node& node) const {
  const Node* leader = node.action.sources.empty() ? nullptr : &m_tree.at(node.action.sources[0]);
  if (leader == nullptr || !leader->ended(Reason::micro_win) || node.ended(Outcome::kept))
    return diagnose(node, spec());
  const Profile profile = m_state.store().profile(node.incumbent()).value_or(Profile{});
  return diagnose_lost_kernel(node, spec(), micro_advantage(*leader, m_tree), share_in(profile, leader->action.kernel));
}

void Campaign::record(Node& node, const std::function<void()>& also) {
  node.diagnosis = diagnosis_of(node);
  m_constraints.enter(node, also);
  on_record(node.ended(Outcome::kept) && node.id != k_root);
}

void Campaign::withdraw(const Withdrawal& withdrawal, const Candidate& rest, const std::string& why) {
  const Keep& keep = *std::ranges::find(m_tree.keeps(), withdrawal.keep, &Keep::node);
  const Action& kept = m_tree.at(keep.node).action;
  KnobValues dropped = keep.change.knobs;
  std::erase_if(dropped, [&](const auto& knob) { return withdrawal.remainder.knobs.contains(knob.first); });
  std::string part = describe(dropped);
  for (const auto& [group, setting] : keep.change.settings)
    part += withdrawal.remainder.settings.contains(group) ? "" : setting.title;
  Node node{.id = m_tree.next_id(),
            .parent = m_tree.best().id,
            .action = {fmt::format("Take out #{}: {}", keep.node, withdrawal.remainder.empty() ? kept.title : part),
                       kept.category,
                       Origin::critic,
                       Depth::gate,
                       withdrawal.remainder,
                       {keep.node}},
            .candidate = rest,
            .verdict = verdict_of({Reason::withdrawn, why})};
  for (const auto& earlier : keep.replaced) {
    if (withdrawal.restores) node.action.sources.push_back(earlier->node);
  }
  record(node);
}

bool Campaign::excuse(const FailedRun& failed) {
  if (!m_excused.insert(m_tree.best().id).second) return false;
  m_state.warn(fmt::format("the best version failed once, and not when that was tried again: {} (ARBOR_SEED={})",
                           failed.failure.detail, failed.seed));
  return true;
}

void Campaign::tolerate(const FailedRun& failed) {
  if (++m_original_failures > k_most_original_failures) throw_baseline_failure(failed.failure);
  m_state.warn(fmt::format("the unchanged program is flaky, which makes candidates look broken: {} (ARBOR_SEED={})",
                           failed.failure.detail, failed.seed));
}

}  // namespace arbor
