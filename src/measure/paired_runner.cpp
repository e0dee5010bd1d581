#include "measure/paired_runner.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "workload/formats/amount.h"

namespace arbor {

bool compares_all_output(const Spec& spec, bool knobs_may_differ) {
  return spec.objective.metric == "time" || spec.target.same_output || !(knobs_may_differ || is_waived(spec));
}

PairedRunner::PairedRunner(const Rig& rig, const Version& incumbent, const Version& candidate, Notebook notebook)
    : m_rig(rig),
      m_incumbent(incumbent),
      m_candidate(candidate),
      m_notebook(std::move(notebook)),
      m_outputs(output_comparer(rig.spec, rig.baseline)),
      m_compares_all(compares_all_output(rig.spec, incumbent.candidate.knobs != candidate.candidate.knobs)),
      m_pair_seconds(rig.baseline.pair_seconds()) {
  std::ranges::copy_if(m_notebook.earlier, std::back_inserter(m_plain),
                       [](const Pair& pair) { return !pair.lockstep; });
}

bool PairedRunner::affords_pair(bool stretch) const {
  return m_rig.meter.affords(m_rig.baseline.pair_runs(), 1.1 * m_pair_seconds, stretch);
}

Advantages PairedRunner::advantages(const Pairs& pairs) const {
  return advantages_of(pairs, m_rig.spec.objective, m_rig.baseline);
}

Attempt<Run> PairedRunner::run(Side side, Seed seed, bool warm_up) {
  m_rig.meter.count_run();
  return m_rig.lab.run(side == Side::incumbent ? m_incumbent : m_candidate, seed, side, warm_up);
}

std::optional<Failure> PairedRunner::disagreement(const RunPair& runs) {
  if (!runs.candidate.complaint.empty() && runs.incumbent.complaint.empty()) {
    return Failure{Reason::bench_failed, "bench exited with 0 but reported " + runs.candidate.complaint};
  }
  if (runs.candidate.form != runs.incumbent.form) {
    return Failure{
        Reason::bad_metric,
        fmt::format("\"{}\" was reported in other cases or lines than the incumbent's", m_rig.spec.objective.metric),
        last_lines(runs.candidate.output)};
  }
  if (runs.incumbent.tool == "serving" && !m_rig.spec.objective.workload) {
    if (const auto less = less_served(runs.incumbent.report(), runs.candidate.report(), m_rig.baseline.workload))
      return Failure{Reason::workload_changed, *less};
  }
  // The user's own knobs may be meant to change what a guess takes for the workload.
  const bool is_watched = m_rig.spec.objective.workload || m_incumbent.candidate.knobs == m_candidate.candidate.knobs;
  if (const Strings& names = m_rig.baseline.workload; is_watched && !names.empty()) {
    if (const auto change = change_of_workload(runs.incumbent.report(), runs.candidate.report(), names, m_rig.spec))
      return Failure{Reason::workload_changed, *change};
  }
  if (const auto found = difference(runs.incumbent, runs.candidate)) return Failure{Reason::wrong_output, *found};
  if (m_rig.baseline.same_output && !m_compares_all && m_tolerated.empty())
    m_tolerated = m_outputs.difference(runs.incumbent, runs.candidate).value_or("");
  return std::nullopt;
}

std::optional<std::string> PairedRunner::difference(const Run& expected, const Run& actual) const {
  if (!m_rig.baseline.same_output) return std::nullopt;
  return m_compares_all ? m_outputs.difference(expected, actual)
                        : m_outputs.difference_in_named_answers(expected, actual);
}

bool PairedRunner::compares_seeded_answer() const {
  const Baseline& baseline = m_rig.baseline;
  return baseline.same_output && baseline.output && baseline.output->follows_seed;
}

std::optional<Failure> PairedRunner::rerun(const Version& version, bool compares) const {
  m_rig.meter.count_run();
  const auto run =
      m_rig.lab.run(version, m_reference.seed == 0 ? m_rig.lab.draw_seed() : m_reference.seed, Side::candidate, false);
  if (!run) return run.error();
  if (!run->complaint.empty() && m_reference.run.complaint.empty())
    return Failure{Reason::bench_failed, run->complaint};
  const auto found = compares ? difference(m_reference.run, *run) : std::nullopt;
  return found ? std::optional(Failure{Reason::wrong_output, *found}) : std::nullopt;
}

// A coarse measurement may look steady in the baseline's few runs. Only the original's code may teach that, and it
// must leave the answer as a guard.
bool PairedRunner::learns_variation(const Run& first, const Run& second) {
  Baseline& baseline = m_rig.baseline;
  if (m_incumbent.build->checkout != k_original_checkout || m_rig.spec.target.same_output || !baseline.output)
    return false;
  OutputComparer outputs = m_outputs;
  outputs.learn_variation(first, second);
  const bool can_tell_seeds = baseline.output->follows_seed && m_reference.seed != 0;
  if (can_tell_seeds ? !outputs.difference(first, m_reference.run)
                     : baseline.output->has_answer && !outputs.has_answer(first))
    return false;
  baseline.output = outputs.pattern();
  m_outputs = outputs;
  return true;
}

tl::expected<Pair, FailedRun> PairedRunner::run_pair(bool warm_up) {
  const double start = m_rig.meter.now();
  const Seed seed = m_suspect_seed == 0 ? m_rig.lab.draw_seed() : std::exchange(m_suspect_seed, 0);
  const Side first = draw_side(m_rig.lab);
  const int venue = m_rig.lab.venue();
  RunPair runs;
  for (const Side side : {first, other_than(first)}) {
    auto finished = run(side, seed, warm_up);
    if (!finished) return tl::unexpected(FailedRun{side, finished.error(), seed});
    (side == Side::incumbent ? runs.incumbent : runs.candidate) = std::move(*finished);
  }
  if (m_rig.lab.venue() != venue) return run_pair(warm_up);
  m_latest_output = last_lines(runs.candidate.output, 80);
  m_pair_seconds = m_rig.meter.now() - start;
  // A first run may say that it is filling a cache, which the other side already has.
  const bool may_differ = warm_up && !m_rig.spec.sandbox.caches.empty();
  auto failure = may_differ ? std::nullopt : disagreement(runs);
  // The candidate is to blame only if the incumbent agrees with itself.
  if (failure && failure->reason == Reason::wrong_output && m_rig.meter.affords(1, m_pair_seconds / 2, true)) {
    const auto again = run(Side::incumbent, seed, false);
    if (const auto varies = again ? difference(runs.incumbent, *again) : std::nullopt) {
      if (!learns_variation(runs.incumbent, *again))
        return tl::unexpected(
            FailedRun{Side::incumbent, {Reason::wrong_output, "on the same seed again, " + *varies}, seed});
      failure = disagreement(runs);
    }
  }
  if (!failure) {
    const Pair pair{seed, false, runs.incumbent.sample, runs.candidate.sample};
    m_reference = {seed, std::move(runs.incumbent)};
    return pair;
  }
  if (failure->reason == Reason::wrong_output) failure->detail += fmt::format(" (ARBOR_SEED={})", seed);
  return tl::unexpected(FailedRun{Side::candidate, *failure, seed});
}

// Keeps make runs shorter and leave starts as they were. More runs then remove noise for little.
size_t PairedRunner::runs_on_each_start() const {
  constexpr double k_most = 12;
  const Baseline& baseline = m_rig.baseline;
  const auto least = static_cast<double>(baseline.runs_per_start);
  if (m_plain.empty() || least == 1 || m_rig.spec.budget.runs) return static_cast<size_t>(least);
  const double both = m_plain.back().incumbent.wall + m_plain.back().candidate.wall;
  return static_cast<size_t>(std::clamp(baseline.start_seconds / std::max(both, 1e-9), least, k_most));
}

tl::expected<Pair, FailedRun> PairedRunner::run_starts() {
  const double start = m_rig.meter.now();
  // The first pair is spared a restart of the incumbent.
  if (std::exchange(m_has_started, true) || !m_plain.empty()) m_rig.lab.servers()->renew(Side::incumbent);
  m_rig.lab.servers()->renew(Side::candidate);
  const int venue = m_rig.lab.venue();
  const Block block =
      run_block(m_rig, m_incumbent, m_candidate, std::vector(runs_on_each_start(), m_rig.spec.load.concurrency));
  if (m_rig.lab.venue() != venue) return run_starts();
  if (block.halt) return tl::unexpected(*block.halt);
  m_pair_seconds = m_rig.meter.now() - start;
  return mean_of(block.pairs);
}

std::optional<FailedRun> PairedRunner::warm_up() {
  if (m_rig.lab.servers() != nullptr) return std::nullopt;  // each start has its own
  const auto pair = run_pair(true);
  if (!pair) return pair.error();
  m_warm_ups.push_back(*pair);
  return std::nullopt;
}

std::optional<FailedRun> PairedRunner::add_plain() {
  const auto pair = m_rig.lab.servers() != nullptr ? run_starts() : run_pair(false);
  if (!pair) return pair.error();
  m_notebook.record(m_plain.emplace_back(*pair));
  return std::nullopt;
}

std::optional<std::string> PairedRunner::add_lockstep(Slices slices) {
  const Seed seed = m_rig.lab.draw_seed();
  slices.first = draw_side(m_rig.lab);
  m_rig.meter.count_run();
  m_rig.meter.count_run();
  const auto runs = m_rig.lab.lockstep(m_incumbent, m_candidate, seed, slices);
  const bool clean = runs && !disagreement(*runs);
  if (!clean) {
    m_suspect_seed = seed;
    return "a run failed or printed something else when it was stopped and continued";
  }
  const auto escaped = [&](const Run& run) {
    return run.escaped || run.sample.cpu > 1.02 * slices.cores * run.sample.wall + 0.002;
  };
  if (escaped(runs->incumbent) || escaped(runs->candidate)) return "one side worked during the other's turn";
  m_notebook.record(m_lockstep.emplace_back(Pair{seed, true, runs->incumbent.sample, runs->candidate.sample}));
  return std::nullopt;
}

}  // namespace arbor
