#include "measure/output_study.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "measure/calibrate.h"

namespace arbor {

void note_first_run(const Run& run, Baseline& baseline) {
  if (run.files.empty()) baseline.output.emplace();
}

Strings study_output(Workload& workload, const std::vector<Repeat>& repeats, const Run& first, Seed first_seed) {
  const Spec& spec = workload.spec();
  Baseline& baseline = workload.baseline();
  baseline.output.emplace();
  // The harness and an evaluator judge the answer themselves, and print only their findings.
  baseline.same_output =
      spec.target.same_output.value_or(spec.workload.compares_output && !is_judged_by_its_benchmark(spec));
  if (!baseline.same_output) return {};

  OutputComparer outputs(spec, {}, baseline.workload);
  std::optional<std::string> varies;
  for (const Repeat& repeat : repeats) {
    if (!varies) varies = outputs.difference({.output = repeat.first.output}, {.output = repeat.second.output});
  }
  const std::string problem = fmt::format(
      "bench prints something else each time, even on one seed: {}. List such lines in ignore_output under [target]",
      varies.value_or(""));
  if (varies && spec.target.same_output) throw Error(Fault::baseline, "same_output cannot hold, as {}", problem);
  // A first run may say that it is filling a cache.
  const bool is_usual = spec.sandbox.caches.empty();
  outputs.learn(repeats, is_usual ? first : repeats[0].first, is_usual ? first_seed : repeats[0].seed);
  baseline.output = outputs.pattern();
  const bool times_itself = spec.objective.metric != "time";
  baseline.same_output =
      spec.target.same_output || outputs.compares_some_of(repeats[0].first) || (!times_itself && !varies);
  if (!varies || times_itself) return {};
  return {
      (baseline.output->has_answer ? "a part of the output is not compared, as " : "outputs are not compared, as ") +
      problem};
}

Strings study_output(Workload& workload, const Version& original) {
  constexpr int k_repeats = 2;
  const Spec& spec = workload.spec();
  if (!spec.target.same_output.value_or(spec.workload.compares_output)) return study_output(workload, {}, {}, 0);
  if (!workload.budget().affords(2 * k_repeats + 1, (2 * k_repeats + 1) * workload.baseline().run_seconds)) return {};
  const auto run = [&](Seed seed, bool warm_up) {
    auto finished = workload.run(original, seed, Side::incumbent, warm_up);
    if (!finished) throw_baseline_failure(finished.error());
    return std::move(*finished);
  };
  const Seed first_seed = workload.draw_seed();
  const Run first = run(first_seed, true);
  std::vector<Repeat> repeats;
  while (repeats.size() < k_repeats) {
    const Seed seed = workload.draw_seed();
    repeats.push_back({seed, run(seed, false), run(seed, false)});
  }
  return study_output(workload, repeats, first, first_seed);
}

}  // namespace arbor
