#include "campaign/workbench.h"

#include <algorithm>

#include "base/error.h"
#include "base/units.h"
#include "campaign/versions.h"
#include "gate/calibrate.h"
#include "gate/profiler.h"

namespace arbor {
namespace {

constexpr int k_most_original_failures = 3;

}  // namespace

Workbench::Workbench(const Project& project, const Spec& spec, Ledger& ledger)
    : m_project(project),
      m_spec(spec),
      m_ledger(ledger),
      m_tree(ledger.tree()),
      m_baseline(ledger.header().baseline),
      m_lab(spec, project.repository(), project.folder() / "work", ledger.meter(), m_baseline,
            ledger.header().knob_rebuilds),
      m_rig{spec, m_lab, ledger.meter(), m_baseline, ledger.header().lockstep_misleads},
      m_critic(spec, m_baseline),
      m_gate(m_rig, m_critic),
      m_causes(spec, m_tree.constraints()) {
  for (const Node& node : m_tree.nodes()) {
    if (node.verdict) m_causes.tell(node, false);
  }
}

void Workbench::prepare() {
  if (m_tree.nodes().empty()) m_baseline = {};
  m_ledger.set_activity("building the baseline");
  Strings warnings;
  const auto original = m_lab.build_original(m_ledger.header().base, warnings);
  for (const std::string& warning : warnings) m_ledger.warn(warning);
  if (!original) throw_baseline_failure(original.error());
  m_best = m_original = *original;
  if (m_tree.nodes().empty()) measure_baseline();
  restore_best();
}

void Workbench::measure_baseline() {
  m_ledger.set_activity("measuring the baseline");
  Meter& meter = m_ledger.meter();
  const double start = meter.now();
  for (const std::string& warning : calibrate(m_rig, m_original)) m_ledger.warn(warning);
  if (meter.affords(30, 30 * m_baseline.run_seconds) && m_lab.ignores_editable_code(m_original)) {
    m_ledger.warn(
        "bench never runs the editable code: it also succeeds with those files, and all that the build made, removed. "
        "No patch can make it faster. Check that it runs this checkout, and not an installed copy");
  }
  const Build& build = *m_original.build;
  if (build.compilation.toolchains.empty() && !build.code.empty()) {
    m_ledger.warn(
        "the build calls no compiler through PATH, so compiler settings cannot be tried. Name the compiler without its "
        "folder");
  }
  m_ledger.store().save_products(m_lab.disposable_products(m_original));
  m_ledger.header().check = m_spec.target.check;

  const std::string& metric = m_spec.objective.metric;
  const double value = m_baseline.metrics.at(metric);
  const std::string shown = metric == "time"
                                ? format_duration(value)
                                : std::string(trim(fmt::format("{:.6g} {}", value, m_baseline.units.at(metric))));
  const std::string noise = m_baseline.spread == 0 ? "the same on every run"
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
  const auto best = m_lab.build(m_tree.best().candidate, m_original);
  if (!best) {
    throw Error(
        best.error().reason == Reason::frozen_file ? Fault::usage : Fault::baseline,
        "the best version so far no longer builds: {}. Undo what has changed, or start again with `arbor run --fresh`",
        best.error().detail);
  }
  m_best = *best;
  if (const auto failure =
          header.check == m_spec.target.check ? std::nullopt : m_lab.check(m_best, m_lab.draw_seed())) {
    if (m_tree.keeps().empty()) throw_baseline_failure(*failure);
    throw Error(Fault::usage, "the best version so far fails the new check: {}. Start again with `arbor run --fresh`",
                failure->detail);
  }
  header.check = m_spec.target.check;
  m_ledger.save();
}

NodeId Workbench::attempt(const Action& action, const std::optional<Score>& score) {
  return carry_out({.id = m_tree.next_id(), .parent = m_tree.best().id, .action = action, .score = score});
}

void Workbench::settle_unfinished(bool finish_it) {
  Node node = m_tree.nodes().back();
  if (node.verdict) return;
  if (finish_it) {
    carry_out(node);
    return;
  }
  node.verdict = verdict_of({Reason::voided, "it was interrupted; `arbor run` tries it again"});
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
  if (node.ended(Outcome::kept)) m_best = m_lab.build(node.candidate, m_best).value();
  if (node.action.depth == Depth::gate) learn_noise(node.id);
  record(node);
  if (judgement) return node.id;

  stabilise(judgement.error());
  node.action.sources = {node.id};
  return attempt(node.action, node.score);
}

Judgement Workbench::judge(const Node& node) {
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
  if (!node.ended(Outcome::kept) || node.id == k_root) return;
  publish(m_tree, m_project.repository(), m_spec, m_ledger.header(), m_ledger.observer());
  m_ledger.save();
}

// The baseline's few pairs give only a rough idea of the noise. Each comparison improves it.
void Workbench::learn_noise(NodeId node) {
  Pairs pairs = m_ledger.store().pairs(node, "gate");
  std::erase_if(pairs, [](const Pair& pair) { return pair.lockstep; });
  const Advantages advantages = advantages_of(pairs, m_spec.objective, m_baseline);
  if (pairs.size() < 3 || m_baseline.spread == 0 || advantages.is_difference != m_baseline.is_difference) return;
  const Estimate seen = estimate(advantages.values);
  const double weight = seen.freedom / (seen.freedom + 10.0);
  m_baseline.spread =
      std::max(1e-6, std::sqrt(std::lerp(std::pow(m_baseline.spread, 2), std::pow(seen.spread, 2), weight)));
}

Attempt<Version> Workbench::without(NodeId keep, const Change& remainder) {
  const auto candidate =
      assembled(m_tree, arbor::withdraw(m_tree.keeps(), keep, remainder), m_project.repository(), m_spec);
  return candidate.and_then([&](const Candidate& rest) { return m_lab.build(rest, m_best); });
}

void Workbench::withdraw(NodeId keep, const Change& remainder, const Version& version, const std::string& why) {
  const Node& kept = m_tree.at(keep);
  KnobValues dropped = kept.action.change.knobs;
  std::erase_if(dropped, [&](const auto& knob) { return remainder.knobs.contains(knob.first); });
  Node node{.id = m_tree.next_id(),
            .parent = m_tree.best().id,
            .action = {fmt::format("Take out #{}: {}", keep, remainder.empty() ? kept.action.title : describe(dropped)),
                       kept.action.category,
                       Origin::critic,
                       Depth::gate,
                       remainder,
                       {keep}},
            .candidate = version.candidate,
            .verdict = verdict_of({Reason::withdrawn, why})};
  m_best = version;
  record(node);
}

bool Workbench::fails_alike(const Version& version, const Halt& halt) {
  Meter& meter = m_ledger.meter();
  const bool compares = halt.failure.reason == Reason::wrong_output;
  if (!meter.affords(compares ? 2 : 1, 0, true)) return false;
  meter.count_run();
  const auto run = m_lab.run(version, halt.seed, Side::candidate, false);
  if (!run || !compares) return !run;
  meter.count_run();
  const auto expected = m_lab.run(m_original, halt.seed, Side::incumbent, false);
  return !expected || OutputComparer(m_spec).difference(expected->output, run->output);
}

void Workbench::stabilise(const Halt& halt) {
  if (m_tree.keeps().empty() || m_original_failures > 0 || fails_alike(m_original, halt)) {
    if (++m_original_failures > k_most_original_failures) throw_baseline_failure(halt.failure);
    m_ledger.warn(fmt::format("the unchanged program is flaky, which makes candidates look broken: {} (ARBOR_SEED={})",
                              halt.failure.detail, halt.seed));
    return;
  }
  // The first keep with which that seed fails; where the failure does not repeat, the latest.
  const std::vector<Keep> keeps = m_tree.keeps();
  auto culprit = keeps.begin();
  for (; culprit + 1 != keeps.end(); ++culprit) {
    const auto version = assembled(m_tree, {keeps.begin(), culprit + 1}, m_project.repository(), m_spec)
                             .and_then([&](const Candidate& part) { return m_lab.build(part, m_best); });
    if (version && fails_alike(*version, halt)) break;
  }
  // Where later changes need it, they go first.
  for (const NodeId keep : {culprit->node, keeps.back().node}) {
    const auto rest = without(keep, {});
    if (!rest) continue;
    return withdraw(keep, {}, *rest, fmt::format("it is unstable: {} (ARBOR_SEED={})", halt.failure.detail, halt.seed));
  }
  throw Error(Fault::baseline,
              "the best version is unstable ({}), and the one before it could not be built. Run again, with a larger "
              "budget if it has run out",
              halt.failure.detail);
}

Profile Workbench::profile() {
  const NodeId node = m_tree.best().id;
  if (const auto stored = m_ledger.store().profile(node); stored && !stored->source.empty()) return *stored;
  const bool has_work = m_baseline.cpu_seconds >= 0.01 || !m_spec.target.profile.empty();
  if (!has_work && m_ledger.is_budgeted())
    return {.source = "Arbor's sampler", .diagnosis = "The benchmark uses too little CPU time to sample."};
  if (!m_ledger.meter().affords(4, 6 * m_baseline.run_seconds)) return {};
  m_ledger.set_activity("profiling");
  Profile profile = take_profile(m_lab.workshop(), m_best, m_baseline);
  m_ledger.store().save(node, profile);
  if (m_ledger.is_budgeted() && (profile.samples >= 20 || profile.source.empty() || !m_spec.target.profile.empty()))
    m_ledger.note("Profile: " + profile.diagnosis);
  return profile;
}

}  // namespace arbor
