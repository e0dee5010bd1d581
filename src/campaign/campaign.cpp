#include "campaign/campaign.h"

#include <algorithm>

#include "base/error.h"
#include "campaign/stability.h"
#include "campaign/starting_points.h"
#include "measure/calibrate.h"
#include "measure/output_study.h"
#include "propose/agent/hot_spots.h"
#include "source/sources.h"

namespace arbor {
namespace {

constexpr int k_most_original_failures = 3;

}  // namespace

Campaign::Campaign(const Project& project, const Spec& spec, CampaignState& state)
    : m_project(project),
      m_spec(spec),
      m_state(state),
      m_tree(state.tree()),
      m_baseline(state.header().baseline),
      m_allocation(spec.cluster ? std::make_unique<Allocation>(project, spec, state) : nullptr),
      m_site{project, spec, project.folder(), state.meter(), state.header(), m_allocation.get()},
      m_station(m_site, ""),
      m_rig(m_station.rig()),
      m_constraints(spec, state),
      m_branch(project.repository(), spec) {}

void Campaign::prepare() {
  if (m_tree.nodes().empty()) m_baseline = {};
  m_state.set_activity("building the baseline");
  for (const std::string& warning : m_station.build_original()) m_state.warn(warning);
  m_best = original();

  if (m_state.is_budgeted()) m_state.allow_all_but({});
  if (m_tree.nodes().empty() || (m_baseline.is_rough && m_state.meter().affords(3, 3 * m_baseline.run_seconds))) {
    Node root = measure_baseline(m_station, m_state);
    if (m_tree.nodes().empty()) record(root);
  }
  if (!m_baseline.output && !m_baseline.is_rough && !m_spec.serve) {
    for (const std::string& warning : study_output(m_rig, original())) m_state.warn(warning);
  }
  m_state.meter().allow({});
  // Publishing comes first: it makes the kept trees again, if git has collected them.
  m_branch.publish(m_tree, m_state.header(), m_state.observer());
  m_best = restore_best(m_station, m_state);
}

NodeId Campaign::attempt(const Action& action, const std::optional<Score>& score) {
  return carry_out({.id = m_tree.next_id(), .action = action, .score = score});
}

void Campaign::settle_unfinished(bool finish_it) {
  Node node = m_tree.nodes().back();
  if (node.verdict) return;
  const bool is_still_allowed = std::ranges::all_of(
      node.action.change.knobs, [&](const auto& knob) { return m_spec.accepts(knob.first, knob.second); });
  if (finish_it && is_still_allowed) {
    m_state.set_budgeted(node.action.origin != Origin::user);
    carry_out(node);
    m_state.set_budgeted(true);
    return;
  }
  node.verdict = verdict_of({Reason::voided, "it was interrupted"});
  record(node);
}

Station& Campaign::station_for(const std::string& kernel) {
  if (kernel.empty()) return m_station;
  const auto [entry, is_new] = m_micro_stations.try_emplace(kernel, m_site, kernel);
  if (is_new) entry->second.build_original();
  return entry->second;
}

NodeId Campaign::open_subtree(const std::string& kernel) {
  m_state.set_activity("measuring " + kernel + " on its micro-benchmark");
  const Meter& meter = m_state.meter();
  const double start = meter.now();
  const int64_t runs_before = meter.runs();
  remove_tree(m_project.folder() / ("work-" + kernel));  // an earlier try may have had another plan
  Node node = measure_subtree_root(station_for(kernel), kernel, m_state);
  node.runs = static_cast<int>(meter.runs() - runs_before);
  node.seconds = meter.now() - start;
  m_state.save();
  record(node);
  return node.id;
}

void Campaign::place(Node& node) const {
  const Action& action = node.action;
  const Node& incumbent = m_tree.incumbent_for(action);
  node.parent = action.lineage ? action.lineage->parent : incumbent.id;
  node.rival = node.parent == incumbent.id ? std::nullopt : std::optional(incumbent.id);
  Candidate from = incumbent.candidate;
  from.tree = m_tree.at(*node.parent).candidate.tree;
  const auto candidate = changed(from, action.change, m_project.repository(), m_spec);
  node.candidate = candidate.value_or(from);
  if (!candidate) node.verdict = verdict_of(candidate.error());
  if (candidate && !action.veto.empty()) node.verdict = verdict_of({Reason::vetoed, action.veto});
}

Bout Campaign::bout_for(const Node& node) const {
  const Node& incumbent = m_tree.at(node.incumbent());
  Bout bout{node.action.depth, incumbent.candidate, node.candidate, incumbent.verdict->metrics,
            node.action.kernel.empty() && !m_baseline.broken_limits.empty() && m_tree.keeps().empty()};
  if (const auto& sources = node.action.sources; sources.size() == 1 && m_tree.at(sources[0]).ended(Reason::micro_win))
    bout.harness_claims = m_tree.at(sources[0]).verdict->claims;
  if (!node.score) return bout;
  // One doubtful candidate must not eat the budget, least of all where there are many like it.
  bout.most_seconds = m_spec.budget.seconds / (node.action.lineage ? 40 : 6);
  if (m_spec.budget.runs) bout.most_runs = *m_spec.budget.runs / 3;
  return bout;
}

// Pairs of this very comparison that a kill or the budget left undecided are still good.
Notebook Campaign::notebook_for(const Node& node) const {
  const Store& store = m_state.store();
  Notebook notebook{[&store, id = node.id](const Pair& pair) { store.save(id, "gate", pair); }};
  if (is_screen(node.action.depth)) return notebook;
  // What was cut short is tried again at once, so it is among the latest.
  constexpr NodeId k_latest = 50;
  for (NodeId id = std::max(node.incumbent() + 1, node.id - k_latest); id <= node.id; ++id) {
    const Node& earlier = m_tree.at(id);
    if (earlier.action.depth != node.action.depth || earlier.incumbent() != node.incumbent() ||
        earlier.candidate != node.candidate)
      continue;
    std::ranges::copy(store.pairs(id, "gate"), std::back_inserter(notebook.earlier));
    if (earlier.verdict && !earlier.was_cut_short()) notebook.earlier.clear();
  }
  return notebook;
}

NodeId Campaign::carry_out(Node node) {
  const Meter& meter = m_state.meter();
  const double start = meter.now();
  const int64_t runs_before = meter.runs();
  place(node);
  const std::optional<Verdict> settled = std::exchange(node.verdict, std::nullopt);
  m_state.begin(node);
  m_state.set_activity(fmt::format("#{} {}", node.id, node.action.title));
  const Judgement judgement =
      settled ? *settled : station_for(node.action.kernel).judge(bout_for(node), notebook_for(node));
  node.runs = static_cast<int>(meter.runs() - runs_before);
  node.seconds = meter.now() - start;
  if (!m_tree.at(conclude(node, judgement, m_state.store().pairs(node.id, "gate"), {})).ended(Reason::voided) ||
      judgement)
    return node.id;
  node.action.sources = {node.id};
  return attempt(node.action, node.score);
}

void Campaign::take_keep(Node& node) {
  if (!node.action.kernel.empty()) {
    node.verdict->reason = Reason::micro_win;
    return;
  }
  const auto version = lab().build(node.candidate, m_best);
  if (!version) {
    node.verdict = verdict_of(version.error());
    return;
  }
  // The best version is its keeps' patches, one upon another.
  if (node.action.lineage)
    node.action.change.patches = {m_project.repository().diff(m_best.candidate.tree, node.candidate.tree)};
  m_best = *version;
}

NodeId Campaign::conclude(Node node, const Judgement& judgement, const Pairs& pairs,
                          const std::function<void()>& also) {
  const bool is_micro = !node.action.kernel.empty();
  const bool is_against_best = node.incumbent() == m_tree.best().id;
  node.id = m_tree.nodes().back().verdict ? m_tree.next_id() : m_tree.nodes().back().id;
  // A subtree's leader is not withdrawn, so trying again might never end.
  node.verdict =
      judgement ? *judgement
                : verdict_of({is_micro ? Reason::inconclusive : Reason::voided,
                              "the version that it was compared with failed: " + judgement.error().failure.detail});
  if (node.ended(Outcome::kept)) take_keep(node);
  refine(is_micro ? m_state.header().micro_baselines[node.action.kernel] : m_baseline, pairs,
         is_micro ? micro_objective() : m_spec.objective, node.incumbent() == k_root);
  record(node, also);
  if (!judgement && is_against_best) stabilise(*this, judgement.error());
  return node.id;
}

std::string Campaign::diagnosis_of(const Node& node) const {
  const Node* leader = node.action.sources.empty() ? nullptr : &m_tree.at(node.action.sources[0]);
  if (leader == nullptr || !leader->ended(Reason::micro_win) || node.ended(Outcome::kept))
    return m_station.critic().diagnose(node);
  return m_station.critic().diagnose_lost_kernel(
      node, micro_advantage(*leader, m_tree),
      share_in(m_state.store().profile(node.incumbent()).value_or(Profile{}), leader->action.kernel));
}

void Campaign::record(Node& node, const std::function<void()>& also) {
  node.diagnosis = diagnosis_of(node);
  m_constraints.enter(node, also);

  if (!node.ended(Outcome::kept) || node.id == k_root) return;
  m_branch.publish(m_tree, m_state.header(), m_state.observer());
  m_state.save();
}

Attempt<Version> Campaign::build_with(const std::vector<Keep>& keeps) {
  return assembled(m_tree, keeps, m_project.repository(), m_spec).and_then([&](const Candidate& candidate) {
    return lab().build(candidate, m_best);
  });
}

void Campaign::withdraw(const Withdrawal& withdrawal, const Version& version, const std::string& why) {
  const Keep& keep = *std::ranges::find(m_tree.keeps(), withdrawal.keep, &Keep::node);
  const Action& kept = m_tree.at(keep.node).action;
  KnobValues dropped = keep.change.knobs;
  std::erase_if(dropped, [&](const auto& knob) { return withdrawal.remainder.knobs.contains(knob.first); });
  Node node{.id = m_tree.next_id(),
            .parent = m_tree.best().id,
            .action = {fmt::format("Take out #{}: {}", keep.node,
                                   withdrawal.remainder.empty() ? kept.title : describe(dropped)),
                       kept.category,
                       Origin::critic,
                       Depth::gate,
                       withdrawal.remainder,
                       {keep.node}},
            .candidate = version.candidate,
            .verdict = verdict_of({Reason::withdrawn, why})};
  for (const auto& earlier : keep.replaced) {
    if (withdrawal.restores) node.action.sources.push_back(earlier->node);
  }
  m_best = version;
  record(node);
}

bool Campaign::excuse(const FailedRun& halt) {
  if (!m_excused.insert(m_tree.best().id).second) return false;
  m_state.warn(fmt::format("the best version failed once, and not when that was tried again: {} (ARBOR_SEED={})",
                           halt.failure.detail, halt.seed));
  return true;
}

void Campaign::tolerate(const FailedRun& halt) {
  if (++m_original_failures > k_most_original_failures) throw_baseline_failure(halt.failure);
  m_state.warn(fmt::format("the unchanged program is flaky, which makes candidates look broken: {} (ARBOR_SEED={})",
                           halt.failure.detail, halt.seed));
}

}  // namespace arbor
