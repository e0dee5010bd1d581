#include "measure/paired_runner.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "workload/formats/amount.h"

namespace arbor {

bool compares_all_output(const Spec& spec, bool knobs_may_differ) {
  return spec.objective.metric == "time" || spec.target.same_output || !(knobs_may_differ || spec.waives_check());
}

PairedRunner::PairedRunner(Workload& workload, const Version& incumbent, const Version& candidate, OnPair on_pair,
                           const Pairs& earlier)
    : m_workload(workload),
      m_incumbent(incumbent),
      m_candidate(candidate),
      m_on_pair(on_pair ? std::move(on_pair) : [](const Pair& /*pair*/) {}),
      m_outputs(output_comparer(workload.spec(), workload.baseline())),
      m_compares_all(compares_all_output(workload.spec(), incumbent.candidate.knobs != candidate.candidate.knobs)),
      m_pair_seconds(workload.baseline().pair_seconds()) {
  std::ranges::copy_if(earlier, std::back_inserter(m_plain), [](const Pair& pair) { return !pair.lockstep; });
}

bool PairedRunner::affords_pair(bool stretch) const {
  return m_workload.budget().affords(m_workload.baseline().pair_runs(), 1.1 * m_pair_seconds, stretch);
}

Advantages PairedRunner::advantages(const Pairs& pairs) const {
  return advantages_of(pairs, m_workload.spec().objective, m_workload.baseline());
}

std::optional<Failure> PairedRunner::disagreement(const RunPair& runs) {
  if (!runs.candidate.complaint.empty() && runs.incumbent.complaint.empty()) {
    return Failure{Reason::bench_failed, "bench exited with 0 but reported " + runs.candidate.complaint};
  }
  if (runs.candidate.form != runs.incumbent.form && m_allows_other_results) {
    const auto found = m_workload.baseline().same_output && !m_other_result
                           ? m_outputs.difference_in_shared_lines(runs.incumbent, runs.candidate)
                           : std::nullopt;
    return found ? std::optional(Failure{Reason::wrong_output, *found}) : std::nullopt;
  }
  if (runs.candidate.form != runs.incumbent.form) {
    return Failure{Reason::bad_metric,
                   fmt::format("\"{}\" was reported in other cases or lines than the incumbent's",
                               m_workload.spec().objective.metric),
                   last_lines(runs.candidate.output)};
  }
  if (runs.incumbent.tool == "serving" && !m_workload.spec().objective.workload) {
    if (const auto less = less_served(runs.incumbent.report(), runs.candidate.report(), m_workload.baseline().workload))
      return Failure{Reason::workload_changed, *less};
  }
  // The user's own knobs may be meant to change what a guess takes for the workload.
  const bool is_watched =
      m_workload.spec().objective.workload || m_incumbent.candidate.knobs == m_candidate.candidate.knobs;
  if (const Strings& names = m_workload.baseline().workload; is_watched && !names.empty()) {
    if (const auto change =
            change_of_workload(runs.incumbent.report(), runs.candidate.report(), names, m_workload.spec()))
      return Failure{Reason::workload_changed, *change};
  }
  if (const auto found = difference(runs.incumbent, runs.candidate)) return Failure{Reason::wrong_output, *found};
  if (m_workload.baseline().same_output && !m_compares_all && m_tolerated.empty())
    m_tolerated = m_outputs.difference(runs.incumbent, runs.candidate).value_or("");
  return std::nullopt;
}

std::optional<std::string> PairedRunner::difference(const Run& expected, const Run& actual) const {
  if (!m_workload.baseline().same_output || m_other_result) return std::nullopt;
  return m_compares_all ? m_outputs.difference(expected, actual)
                        : m_outputs.difference_in_named_answers(expected, actual);
}

bool PairedRunner::compares_seeded_answer() const {
  const Baseline& baseline = m_workload.baseline();
  return baseline.same_output && baseline.output && baseline.output->follows_seed;
}

std::optional<Failure> PairedRunner::rerun(const Version& version, bool compares) const {
  const auto run =
      m_workload.run(version, m_reference.seed == 0 ? m_workload.draw_seed() : m_reference.seed, Side::candidate);
  if (!run) return run.error();
  if (!run->complaint.empty() && m_reference.run.complaint.empty())
    return Failure{Reason::bench_failed, run->complaint};
  const auto found = compares ? difference(m_reference.run, *run) : std::nullopt;
  return found ? std::optional(Failure{Reason::wrong_output, *found}) : std::nullopt;
}

bool PairedRunner::lets_pass(const Failure& failure) {
  if (!m_allows_other_results || failure.reason == Reason::bench_failed) return false;
  if (!m_other_result) m_other_result = failure;
  return true;
}

// A coarse measurement may look steady in the baseline's few runs. Only the original's code may teach that, and it
// must leave the answer as a guard.
bool PairedRunner::learns_variation(const Run& first, const Run& second) {
  Baseline& baseline = m_workload.baseline();
  if (m_incumbent.build->checkout != k_original_checkout || m_workload.spec().target.same_output || !baseline.output)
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

tl::expected<Pair, FailedRun> PairedRunner::run_pair(bool warm_up, bool is_brief) {
  const double start = m_workload.budget().now();
  const Seed seed = m_suspect_seed == 0 ? m_workload.draw_seed() : std::exchange(m_suspect_seed, 0);
  auto finished = m_workload.run_pair(m_incumbent, m_candidate,
                                      {seed, warm_up, m_plain.empty() ? nullptr : &m_plain.back(), is_brief});
  if (!finished) return tl::unexpected(finished.error());
  RunPair& runs = *finished;
  m_latest_output = last_lines(runs.candidate.output, 80);
  m_pair_seconds = m_workload.budget().now() - start;
  // A first run may say that it is filling a cache, which the other side already has.
  const bool may_differ = warm_up && !m_workload.spec().sandbox.caches.empty();
  auto failure = may_differ ? std::nullopt : disagreement(runs);
  // The candidate is to blame only if the incumbent agrees with itself.
  if (failure && failure->reason == Reason::wrong_output && m_workload.budget().affords(1, m_pair_seconds / 2, true)) {
    const auto again = m_workload.run(m_incumbent, seed, Side::incumbent);
    if (const auto varies = again ? difference(runs.incumbent, *again) : std::nullopt) {
      if (!learns_variation(runs.incumbent, *again))
        return tl::unexpected(
            FailedRun{Side::incumbent, {Reason::wrong_output, "on the same seed again, " + *varies}, seed});
      failure = disagreement(runs);
    }
  }
  if (!failure || lets_pass(*failure)) {
    const Pair pair{seed, false, runs.incumbent.sample, runs.candidate.sample};
    m_reference = {seed, std::move(runs.incumbent)};
    return pair;
  }
  if (failure->reason == Reason::wrong_output) failure->detail += fmt::format(" (ARBOR_SEED={})", seed);
  return tl::unexpected(FailedRun{Side::candidate, *failure, seed});
}

std::optional<FailedRun> PairedRunner::warm_up() {
  const Spec& spec = m_workload.spec();
  if (spec.workload.stays_up) return std::nullopt;
  const auto pair = run_pair(true);
  if (!pair) return pair.error();
  // Where runs are few, a pair that had nothing to warm is too dear to throw away.
  Baseline& baseline = m_workload.baseline();
  baseline.fills_caches = baseline.fills_caches || m_workload.has_filled_caches();
  if (pairs_if_scarce(spec.budget, baseline) && !baseline.fills_caches) {
    m_on_pair(m_plain.emplace_back(*pair));
  } else {
    m_warm_ups.push_back(*pair);
  }
  return std::nullopt;
}

std::optional<FailedRun> PairedRunner::add_plain(bool is_brief) {
  const auto pair = run_pair(false, is_brief);
  if (!pair) return pair.error();
  m_on_pair(m_plain.emplace_back(*pair));
  return std::nullopt;
}

std::optional<std::string> PairedRunner::add_lockstep(Slices slices) {
  const Seed seed = m_workload.draw_seed();
  slices.first = m_workload.draw_side();
  m_workload.budget().count_run();
  m_workload.budget().count_run();
  const auto runs = m_workload.lockstep(m_incumbent, m_candidate, seed, slices);
  const bool clean = runs && (m_other_result || !disagreement(*runs));
  if (!clean) {
    m_suspect_seed = seed;
    return "a run failed or printed something else when it was stopped and continued";
  }
  const auto escaped = [&](const Run& run) {
    return run.escaped || run.sample.cpu > 1.02 * slices.cores * run.sample.wall + 0.002;
  };
  if (escaped(runs->incumbent) || escaped(runs->candidate)) return "one side worked during the other's turn";
  m_on_pair(m_lockstep.emplace_back(Pair{seed, true, runs->incumbent.sample, runs->candidate.sample}));
  return std::nullopt;
}

}  // namespace arbor
