#include "campaign/workbench.h"

#include <algorithm>

#include "agents/balance.h"
#include "base/error.h"
#include "base/units.h"
#include "campaign/stability.h"
#include "campaign/versions.h"
#include "gate/calibrate.h"
#include "gate/profiler.h"

namespace arbor {
namespace {

constexpr int k_most_original_failures = 3;

// The harness is no part of the kernel, so a sampled profile would mislead.
std::string kernel_diagnosis(const Node& node) {
  const auto& roofline = node.verdict->roofline;
  return roofline ? fmt::format("The kernel is {}.\n{}", describe(*roofline), join(roofline->details, "\n"))
                  : "The kernel has no roofline.";
}

}  // namespace

Workbench::Workbench(const Project& project, const Spec& spec, Ledger& ledger)
    : m_project(project),
      m_spec(spec),
      m_ledger(ledger),
      m_tree(ledger.tree()),
      m_baseline(ledger.header().baseline),
      m_allocation(spec.cluster ? std::make_unique<Allocation>(project, spec, ledger) : nullptr),
      m_site{project, spec, project.folder(), ledger.meter(), ledger.header(), m_allocation.get()},
      m_station(m_site, ""),
      m_rig(m_station.rig()),
      m_causes(spec, m_tree.constraints()),
      m_shared_causes(spec, m_tree) {
  std::ranges::copy_if(m_tree.constraints(), std::back_inserter(m_users_constraints), &Constraint::is_users);
  for (const Node& node : m_tree.nodes()) {
    if (!node.verdict || node.is_side_branch()) continue;
    if (!ledger.header().pardoned.contains(node.id)) m_causes.tell(node, false);
    m_shared_causes.tell(node);
  }
}

void Workbench::prepare() {
  if (m_tree.nodes().empty()) m_baseline = {};
  m_ledger.set_activity("building the baseline");
  for (const std::string& warning : m_station.build_original()) m_ledger.warn(warning);
  m_best = original();
  if (m_ledger.is_budgeted()) m_ledger.allow_all_but({});
  if (m_tree.nodes().empty() || (m_baseline.is_rough && m_ledger.meter().affords(3, 3 * m_baseline.run_seconds)))
    measure_baseline();
  m_ledger.meter().allow({});
  restore_best();
}

void Workbench::measure_baseline() {
  m_ledger.set_activity("measuring the baseline");
  Meter& meter = m_ledger.meter();
  const double start = meter.now();
  for (const std::string& warning : m_station.calibrate()) m_ledger.warn(warning);
  if (meter.affords(30, 30 * m_baseline.run_seconds) && lab().ignores_editable_code(original())) {
    m_ledger.warn(fmt::format(
        "{0} never runs the editable code, so no patch can make it faster. Check edit under [target], and that {0} "
        "runs this checkout and not an installed copy",
        m_spec.serve ? "the server" : "bench"));
  }
  const Build& build = *original().build;
  if (build.compilation.toolchains.empty() && !build.code.empty()) {
    m_ledger.warn(k_unseen_compiler);
  }
  m_ledger.store().save_products(lab().disposable_products(original()));
  m_ledger.header().check = m_spec.target.check;
  if (!m_tree.nodes().empty()) return;

  const std::string& metric = m_spec.objective.metric;
  const double value = m_baseline.metrics.at(metric);
  const std::string shown = metric == "time"
                                ? format_duration(value)
                                : std::string(trim(fmt::format("{:.6g} {}", value, m_baseline.units.at(metric))));
  const std::string noise = m_baseline.is_rough      ? "from one run"
                            : m_baseline.spread == 0 ? "the same on every run"
                            : m_baseline.is_difference
                                ? fmt::format("two runs differ by about {:.2g}", m_baseline.noise)
                                : fmt::format("two runs differ by about {:.2g}%", 100 * m_baseline.spread);
  Node root{.action = {.title = "Baseline", .category = "baseline", .origin = Origin::baseline},
            .candidate = original().candidate,
            .verdict = Verdict{.detail = fmt::format("{} is {}; {}", metric, shown, noise),
                               .metrics = m_baseline.metrics,
                               .plain_runs = 4,
                               .verified = true,
                               .roofline = m_station.roofline_of(original().candidate, m_baseline.metrics)},
            .runs = static_cast<int>(meter.runs()),
            .seconds = meter.now() - start + build.seconds};
  record(root);
}

void Workbench::restore_best() {
  Header& header = m_ledger.header();
  // Publishing comes first: it makes the kept trees again, if git has collected them.
  publish(m_tree, m_project.repository(), m_spec, header, m_ledger.observer());
  const auto best = lab().build(m_tree.best().candidate, original());
  if (!best) {
    throw Error(
        best.error().reason == Reason::frozen_file ? Fault::usage : Fault::baseline,
        "the best version so far no longer builds: {}. Undo what has changed, or start again with `arbor run --fresh`",
        best.error().detail);
  }
  m_best = *best;
  if (header.check != m_spec.target.check) adopt_check();
  m_ledger.save();
}

void Workbench::adopt_check() {
  const double start = m_ledger.meter().now();
  m_baseline.check_seconds = m_spec.target.timeout.check;  // the old check's time is no limit for the new one
  const auto failure = lab().check(m_best, lab().draw_seed());
  m_baseline.check_seconds = m_ledger.meter().now() - start;
  if (failure && m_tree.keeps().empty()) throw_baseline_failure(*failure);
  if (failure) {
    throw Error(Fault::usage, "the best version so far fails the new check: {}. Start again with `arbor run --fresh`",
                failure->detail);
  }
  m_ledger.header().check = m_spec.target.check;
}

NodeId Workbench::attempt(const Action& action, const std::optional<Score>& score) {
  return carry_out({.id = m_tree.next_id(), .action = action, .score = score});
}

void Workbench::settle_unfinished(bool finish_it) {
  Node node = m_tree.nodes().back();
  if (node.verdict) return;
  const bool is_still_allowed = std::ranges::all_of(
      node.action.change.knobs, [&](const auto& knob) { return m_spec.accepts(knob.first, knob.second); });
  if (finish_it && is_still_allowed) {
    m_ledger.set_budgeted(node.action.origin != Origin::user);
    carry_out(node);
    m_ledger.set_budgeted(true);
    return;
  }
  node.verdict = verdict_of({Reason::voided, "it was interrupted"});
  record(node);
}

Station& Workbench::station_for(const std::string& kernel) {
  if (kernel.empty()) return m_station;
  const auto [entry, is_new] = m_micro_stations.try_emplace(kernel, m_site, kernel);
  if (is_new) entry->second.build_original();
  return entry->second;
}

NodeId Workbench::open_subtree(const std::string& kernel) {
  m_ledger.set_activity("measuring " + kernel + " on its micro-benchmark");
  const Meter& meter = m_ledger.meter();
  const double start = meter.now();
  const int64_t runs_before = meter.runs();
  remove_tree(m_project.folder() / ("work-" + kernel));  // an earlier try may have had another plan
  Station& station = station_for(kernel);
  for (const std::string& warning : station.calibrate()) m_ledger.warn(warning);
  Node node{.id = m_tree.next_id(),
            .parent = m_tree.best().id,
            .action = {.title = "Search " + kernel + " on its micro-benchmark",
                       .category = "kernel",
                       .origin = Origin::specialist,
                       .depth = Depth::verified_screen,
                       .target = kernel,
                       .kernel = kernel},
            .candidate = {.tree = m_best.candidate.tree}};
  // Its settings are the program's, and stay out of the harness.
  node.verdict = node.candidate == station.original().candidate
                     ? Verdict{.reason = Reason::screened, .metrics = station.rig().baseline.metrics, .verified = true}
                     : station.judge({Depth::verified_screen, station.original().candidate, node.candidate}, {})
                           .value_or(verdict_of({Reason::voided}));
  if (node.ended(Reason::screened)) {
    node.verdict->detail = fmt::format("a call takes {:.4g} ms", 1e3 * node.verdict->metrics.at("seconds"));
    node.verdict->roofline = station.roofline_of(node.candidate, node.verdict->metrics);
  }
  node.runs = static_cast<int>(meter.runs() - runs_before);
  node.seconds = meter.now() - start;
  m_ledger.save();
  record(node);
  return node.id;
}

void Workbench::place(Node& node) const {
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

Bout Workbench::bout_for(const Node& node) const {
  const Node& incumbent = m_tree.at(node.incumbent());
  Bout bout{node.action.depth, incumbent.candidate, node.candidate, incumbent.verdict->metrics,
            node.action.kernel.empty() && !m_baseline.broken_limits.empty() && m_tree.keeps().empty()};
  if (!node.score) return bout;
  // One doubtful candidate must not eat the budget, least of all where there are many like it.
  bout.most_seconds = m_spec.budget.seconds / (node.action.lineage ? 40 : 6);
  if (m_spec.budget.runs) bout.most_runs = *m_spec.budget.runs / 3;
  return bout;
}

// Pairs of this very comparison that a kill or the budget left undecided are still good.
Notebook Workbench::notebook_for(const Node& node) const {
  const Store& store = m_ledger.store();
  Notebook notebook{[&store, id = node.id](const Pair& pair) { store.save(id, "gate", pair); }};
  if (node.action.depth == Depth::screen || node.action.depth == Depth::verified_screen) return notebook;
  for (NodeId id = node.incumbent() + 1; id <= node.id; ++id) {
    const Node& earlier = m_tree.at(id);
    if (earlier.action.depth != node.action.depth || earlier.incumbent() != node.incumbent() ||
        earlier.candidate != node.candidate)
      continue;
    std::ranges::copy(store.pairs(id, "gate"), std::back_inserter(notebook.earlier));
    if (earlier.verdict && !earlier.was_cut_short()) notebook.earlier.clear();
  }
  return notebook;
}

NodeId Workbench::carry_out(Node node) {
  const Meter& meter = m_ledger.meter();
  const double start = meter.now();
  const int64_t runs_before = meter.runs();
  place(node);
  const std::optional<Verdict> settled = std::exchange(node.verdict, std::nullopt);
  m_ledger.begin(node);
  m_ledger.set_activity(fmt::format("#{} {}", node.id, node.action.title));
  const Judgement judgement =
      settled ? *settled : station_for(node.action.kernel).judge(bout_for(node), notebook_for(node));
  node.runs = static_cast<int>(meter.runs() - runs_before);
  node.seconds = meter.now() - start;
  if (!m_tree.at(conclude(node, judgement, m_ledger.store().pairs(node.id, "gate"), {})).ended(Reason::voided) ||
      judgement)
    return node.id;
  node.action.sources = {node.id};
  return attempt(node.action, node.score);
}

void Workbench::take_keep(Node& node) {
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

NodeId Workbench::conclude(Node node, const Judgement& judgement, const Pairs& pairs,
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
  refine(is_micro ? m_ledger.header().micro_baselines[node.action.kernel] : m_baseline, pairs,
         is_micro ? micro_objective() : m_spec.objective, node.incumbent() == k_root);
  record(node, also);
  if (!judgement && is_against_best) stabilise(*this, judgement.error());
  return node.id;
}

std::string Workbench::diagnosis_of(const Node& node) const {
  const Node* leader = node.action.sources.empty() ? nullptr : &m_tree.at(node.action.sources[0]);
  if (leader == nullptr || !leader->ended(Reason::micro_win) || node.ended(Outcome::kept))
    return m_station.critic().diagnose(node);
  return m_station.critic().diagnose_lost_kernel(
      node, micro_advantage(*leader, m_tree),
      share_in(m_ledger.store().profile(node.incumbent()).value_or(Profile{}), leader->action.kernel));
}

void Workbench::record(Node& node, const std::function<void()>& also) {
  node.diagnosis = diagnosis_of(node);
  if (!node.is_side_branch()) m_causes.tell(node, true);
  m_ledger.finish(node, constraints(), also);
  if (const auto cause = m_shared_causes.tell(node)) {
    m_ledger.store().save(cause->finding);
    m_ledger.note("Critic: " + cause->finding.text);
    // Where the setting runs cleanly by itself, it is bad only for such patches, and the finding says so.
    if (const auto constraint = founded(cause->constraint, m_tree, m_spec)) constrain(*constraint);
  }
  if (!node.ended(Outcome::kept) || node.id == k_root) return;
  publish(m_tree, m_project.repository(), m_spec, m_ledger.header(), m_ledger.observer());
  m_ledger.save();
}

std::vector<Constraint> Workbench::constraints() const {
  std::vector<Constraint> all = m_causes.constraints();
  all.insert(all.end(), m_users_constraints.begin(), m_users_constraints.end());
  return all;
}

void Workbench::constrain(const Constraint& constraint) {
  if (!constraint.is_users) {
    m_causes.adopt(constraint, m_tree);
  } else if (std::ranges::count(m_users_constraints, constraint.conditions, &Constraint::conditions) == 0) {
    m_users_constraints.push_back(constraint);
  }
  m_ledger.constrain(constraints());
}

void Workbench::lift(const Constraint& constraint) {
  std::erase(m_users_constraints, constraint);
  if (!constraint.is_users) m_ledger.header().pardoned.merge(m_causes.lift(constraint));
  m_ledger.constrain(constraints());
}

Attempt<Version> Workbench::build_with(const std::vector<Keep>& keeps) {
  return assembled(m_tree, keeps, m_project.repository(), m_spec).and_then([&](const Candidate& candidate) {
    return lab().build(candidate, m_best);
  });
}

void Workbench::withdraw(const Withdrawal& withdrawal, const Version& version, const std::string& why) {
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

void Workbench::tolerate(const Halt& halt) {
  if (++m_original_failures > k_most_original_failures) throw_baseline_failure(halt.failure);
  m_ledger.warn(fmt::format("the unchanged program is flaky, which makes candidates look broken: {} (ARBOR_SEED={})",
                            halt.failure.detail, halt.seed));
}

Profile Workbench::profile() {
  const NodeId node = m_tree.best().id;
  if (const auto stored = m_ledger.store().profile(node); stored && is_current(*stored, m_spec)) return *stored;
  const bool has_work = m_baseline.cpu_seconds >= 0.01 || !m_spec.target.profile.empty() || m_spec.serve;
  if (m_spec.kernel) return {.source = "the kernel's harness", .diagnosis = kernel_diagnosis(m_tree.best())};
  if (!has_work && m_ledger.is_budgeted())
    return {.source = "Arbor's sampler", .diagnosis = "The benchmark uses too little CPU time to sample."};
  if (!m_ledger.meter().affords(4, 6 * m_baseline.run_seconds)) return {};
  m_ledger.set_activity("profiling");
  Profile profile = lab().profile(m_best);
  m_ledger.store().save(node, profile);
  if (m_ledger.is_budgeted() && (profile.samples >= 20 || profile.source.empty() || !m_spec.target.profile.empty()))
    m_ledger.note("Profile: " + profile.diagnosis);
  return profile;
}

}  // namespace arbor
