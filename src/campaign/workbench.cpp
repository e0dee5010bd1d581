#include "campaign/workbench.h"

#include <algorithm>

#include "agents/balance.h"
#include "base/error.h"
#include "base/units.h"
#include "campaign/stability.h"
#include "campaign/versions.h"
#include "gate/calibrate.h"
#include "gate/profiler.h"
#include "gate/server_lab.h"

namespace arbor {
namespace {

constexpr int k_most_original_failures = 3;

template <typename Kind>
std::unique_ptr<SandboxLab> make_lab(const Project& project, const Spec& spec, Ledger& ledger) {
  return std::make_unique<Kind>(spec, project.repository(), project.folder() / "work", ledger.meter(),
                                ledger.header().baseline, ledger.header().knob_rebuilds);
}

}  // namespace

Workbench::Workbench(const Project& project, const Spec& spec, Ledger& ledger)
    : m_project(project),
      m_spec(spec),
      m_ledger(ledger),
      m_tree(ledger.tree()),
      m_baseline(ledger.header().baseline),
      m_lab(spec.serve ? make_lab<ServerLab>(project, spec, ledger) : make_lab<SandboxLab>(project, spec, ledger)),
      m_rig{spec, *m_lab, ledger.meter(), m_baseline, ledger.header().lockstep_misleads},
      m_critic(spec, m_baseline),
      m_gate(m_rig, m_critic),
      m_causes(spec, m_tree.constraints()),
      m_shared_causes(spec, m_tree) {
  for (const Node& node : m_tree.nodes()) {
    if (!node.verdict) continue;
    m_causes.tell(node, false);
    m_shared_causes.tell(node);
  }
}

void Workbench::prepare() {
  if (m_tree.nodes().empty()) m_baseline = {};
  m_ledger.set_activity("building the baseline");
  Strings warnings;
  const auto original =
      m_lab->build_original(footing_of(m_ledger.header(), m_project.repository(), m_spec.target.roots), warnings);
  for (const std::string& warning : warnings) m_ledger.warn(warning);
  if (!original) throw_baseline_failure(original.error());
  m_best = m_original = *original;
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
  for (const std::string& warning : calibrate(m_rig, m_original)) m_ledger.warn(warning);
  if (meter.affords(30, 30 * m_baseline.run_seconds) && m_lab->ignores_editable_code(m_original)) {
    m_ledger.warn(fmt::format(
        "{0} never runs the editable code, so no patch can make it faster. Check edit under [target], and that {0} "
        "runs this checkout and not an installed copy",
        m_spec.serve ? "the server" : "bench"));
  }
  const Build& build = *m_original.build;
  if (build.compilation.toolchains.empty() && !build.code.empty()) {
    m_ledger.warn(
        "the build calls no compiler through PATH, so compiler settings cannot be tried. Name the compiler without its "
        "folder");
  }
  m_ledger.store().save_products(m_lab->disposable_products(m_original));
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
            .candidate = m_original.candidate,
            .verdict = Verdict{.detail = fmt::format("{} is {}; {}", metric, shown, noise),
                               .metrics = m_baseline.metrics,
                               .plain_runs = 4,
                               .verified = true},
            .runs = static_cast<int>(meter.runs()),
            .seconds = meter.now() - start + build.seconds};
  record(root);
}

void Workbench::restore_best() {
  Header& header = m_ledger.header();
  // Publishing comes first: it makes the kept trees again, if git has collected them.
  publish(m_tree, m_project.repository(), m_spec, header, m_ledger.observer());
  const auto best = m_lab->build(m_tree.best().candidate, m_original);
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
  const auto failure = m_lab->check(m_best, m_lab->draw_seed());
  m_baseline.check_seconds = m_ledger.meter().now() - start;
  if (failure && m_tree.keeps().empty()) throw_baseline_failure(*failure);
  if (failure) {
    throw Error(Fault::usage, "the best version so far fails the new check: {}. Start again with `arbor run --fresh`",
                failure->detail);
  }
  m_ledger.header().check = m_spec.target.check;
}

NodeId Workbench::attempt(const Action& action, const std::optional<Score>& score) {
  return carry_out({.id = m_tree.next_id(), .parent = m_tree.best().id, .action = action, .score = score});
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

NodeId Workbench::carry_out(Node node) {
  const Meter& meter = m_ledger.meter();
  const double start = meter.now();
  const int64_t runs_before = meter.runs();
  const auto candidate = changed(m_best.candidate, node.action.change, m_project.repository(), m_spec);
  node.candidate = candidate.value_or(m_best.candidate);
  m_ledger.begin(node);
  m_ledger.set_activity(fmt::format("#{} {}", node.id, node.action.title));

  const Judgement judgement = candidate ? judge(node) : verdict_of(candidate.error());
  node.verdict = judgement.value_or(verdict_of({Reason::voided}));
  if (!judgement)
    node.verdict->detail = "the version that it was compared with failed: " + judgement.error().failure.detail;
  node.runs = static_cast<int>(meter.runs() - runs_before);
  node.seconds = meter.now() - start;
  if (node.ended(Outcome::kept)) m_best = m_lab->build(node.candidate, m_best).value();
  if (node.action.depth == Depth::gate)
    refine(m_baseline, m_ledger.store().pairs(node.id, "gate"), m_spec.objective, m_tree.keeps().empty());
  record(node);
  if (judgement) return node.id;

  stabilise(*this, judgement.error());
  node.action.sources = {node.id};
  return attempt(node.action, node.score);
}

Judgement Workbench::judge(const Node& node) {
  if (!node.action.veto.empty()) return verdict_of({Reason::vetoed, node.action.veto});
  if (node.action.depth != Depth::gate)
    return m_gate.screen(node.candidate, m_best, node.action.depth == Depth::verified_screen);
  const Store& store = m_ledger.store();
  Notebook notebook{[&](const Pair& pair) { store.save(node.id, "gate", pair); }};
  // Pairs of this very comparison that a kill or the budget left undecided are still good.
  for (NodeId id = m_tree.best().id + 1; id <= node.id; ++id) {
    const Node& earlier = m_tree.at(id);
    if (earlier.action.depth != Depth::gate || earlier.candidate != node.candidate) continue;
    std::ranges::copy(store.pairs(id, "gate"), std::back_inserter(notebook.earlier));
    if (earlier.verdict && !earlier.ended(Reason::out_of_budget) && !earlier.ended(Reason::voided))
      notebook.earlier.clear();
  }
  Standing standing{m_original, m_best, !m_baseline.broken_limits.empty() && m_tree.keeps().empty()};
  if (node.score) {  // one doubtful candidate must not eat the budget
    standing.most_seconds = m_spec.budget.seconds / 6;
    if (m_spec.budget.runs) standing.most_runs = *m_spec.budget.runs / 3;
  }
  return m_gate.judge(node.candidate, standing, notebook);
}

void Workbench::record(Node& node) {
  node.diagnosis = m_critic.diagnose(node);
  m_causes.tell(node, true);
  m_ledger.finish(node, m_causes.constraints());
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

void Workbench::constrain(const Constraint& constraint) {
  m_causes.adopt(constraint, m_tree);
  m_ledger.constrain(m_causes.constraints());
}

Attempt<Version> Workbench::build_with(const std::vector<Keep>& keeps) {
  return assembled(m_tree, keeps, m_project.repository(), m_spec).and_then([&](const Candidate& candidate) {
    return m_lab->build(candidate, m_best);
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
  for (const Keep& earlier : withdrawal.restores ? keep.replaced : std::vector<Keep>())
    node.action.sources.push_back(earlier.node);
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
  if (!has_work && m_ledger.is_budgeted())
    return {.source = "Arbor's sampler", .diagnosis = "The benchmark uses too little CPU time to sample."};
  if (!m_ledger.meter().affords(4, 6 * m_baseline.run_seconds)) return {};
  m_ledger.set_activity("profiling");
  Profile profile = m_lab->profile(m_best);
  m_ledger.store().save(node, profile);
  if (m_ledger.is_budgeted() && (profile.samples >= 20 || profile.source.empty() || !m_spec.target.profile.empty()))
    m_ledger.note("Profile: " + profile.diagnosis);
  return profile;
}

}  // namespace arbor
