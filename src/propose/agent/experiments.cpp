#include "propose/agent/experiments.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "propose/agent/briefs.h"
#include "propose/agent/history.h"

namespace arbor {
namespace {

// Those that leave room for a keep.
int spare_pairs(const Budget& budget, const Baseline& baseline, int wanted) {
  const auto affords = [&](double runs) {
    return budget.affords(static_cast<int64_t>(runs), runs * baseline.run_seconds);
  };
  while (wanted > 0 && !affords(k_runs_to_keep + wanted * baseline.pair_runs())) --wanted;
  return wanted;
}

ToolText failed_experiment(const Verdict& verdict) {
  return tl::unexpected(fmt::format("{}\n{}", verdict.explanation(), verdict.log));
}

// A failure of the other side, or of the budget, is not the draft's: the search deals with it.
ToolText try_draft(const Candidate& base, const Candidate& draft, bool times_it, Evaluator& evaluator,
                   const Budget& budget) {
  constexpr double k_bench_pairs = 4;
  constexpr double k_bench_seconds = 20;
  const Spec& spec = evaluator.spec();
  const Baseline& baseline = evaluator.baseline();
  // A built-in check has run the workload already.
  const bool only_checks = !times_it && spec.workload.built_in_check;
  const int wanted =
      times_it ? static_cast<int>(std::clamp(std::ceil(k_bench_seconds / baseline.pair_seconds()), 1.0, k_bench_pairs))
               : 1;
  const Evaluation tried = evaluator.evaluate({.purpose = only_checks ? Purpose::check : Purpose::sample,
                                               .incumbent = base,
                                               .candidate = draft,
                                               .pairs = spare_pairs(budget, baseline, wanted)});
  if (tried.has_failed() && !tried.is_void()) return failed_experiment(tried.verdict);
  const Metrics& metrics = tried.verdict.metrics;
  const std::string accuracy = metrics.contains("accuracy") ? fmt::format("{:.4f}", metrics.at("accuracy")) : "";
  if (only_checks && !accuracy.empty())
    return fmt::format("It builds, starts, and passes the check, with an accuracy of {}.", accuracy);
  if (tried.pairs.empty()) return "It builds and passes the check. There is no budget left for more: submit it.";

  std::string text =
      fmt::format("It builds, passes the check and runs{}.", baseline.same_output ? ", with the same output" : "");
  if (!times_it) return text;
  const std::string& metric = spec.objective.metric;
  for (const Pair& pair : tried.pairs)
    text += fmt::format("\n{}: {:.4g} before, {:.4g} with your change", metric, pair.incumbent.metrics.at(metric),
                        pair.candidate.metrics.at(metric));
  if (!accuracy.empty()) text += "\naccuracy: " + accuracy;
  if (tried.verdict.effect) text += "\nIn all: " + describe(*tried.verdict.effect);
  return text +
         fmt::format(
             "\nTwo runs of the same code differ by about {:.2g}% here. The full evaluation resolves far smaller gains "
             "than these few runs do.",
             100 * baseline.spread);
}

ToolText run_for_model(const std::string& command, const Candidate& draft, Evaluator& evaluator, const Budget& budget) {
  constexpr double k_most_seconds = 120;
  if (!evaluator.spec().sandbox.enabled)
    return tl::unexpected<std::string>("This campaign has no sandbox, so run is not available.");
  if (trim(command).empty() || command.size() > 100'000 || command.find('\0') != std::string::npos)
    return tl::unexpected<std::string>("Give a shell command of up to 100 kB.");
  const auto finished =
      evaluator.execute({command, draft, std::clamp(budget.seconds_left() / 4, 0.1, k_most_seconds), true});
  if (!finished) return failed_experiment(verdict_of(finished.error()));
  const auto failure = failure_of(*finished, "it", Reason::check_failed);
  return fmt::format(
      "{}{}[{}]", finished->out, finished->err,
      failure ? failure->detail.substr(0, failure->detail.find(':')) : "done in " + format_duration(finished->wall));
}

}  // namespace

ToolText carry_out(const Experiment& experiment, CampaignState& state, Evaluator& evaluator, const Sources& sources,
                   const KnownPatches& known) {
  const Tree& tree = state.tree();
  const bool is_trial = experiment.kind == "check" || experiment.kind == "bench";
  if (const auto twin = is_trial ? known.twin_of(experiment.change) : std::nullopt)
    return tl::unexpected(
        fmt::format("This very change has had its verdict: {}. Do something else.", outcome_line(tree.at(*twin))));

  // On the best version, where it will be judged; or else on the one that it was written for.
  Candidate base = tree.best().candidate;
  auto draft = sources.changed(base, experiment.change);
  if (!draft) draft = sources.changed(base = tree.at(experiment.base).candidate, experiment.change);
  if (!draft) return failed_experiment(verdict_of(draft.error()));
  const Evaluation built =
      evaluator.evaluate({.purpose = Purpose::check, .incumbent = base, .candidate = *draft, .checks = 0});
  if (built.failed) return failed_experiment(built.verdict);

  if (experiment.kind == "build") return "It builds.";
  if (experiment.kind == "run") return run_for_model(experiment.command, *draft, evaluator, state.budget());
  if (is_trial) return try_draft(base, *draft, experiment.kind == "bench", evaluator, state.budget());
  if (spare_pairs(state.budget(), state.baseline(), 1) == 0)
    return tl::unexpected<std::string>("There is no budget left for a profile.");
  return profile_with_code(evaluator.profile(*draft).value_or(Profile{}), 16, evaluator.commands().repository(),
                           draft->tree);
}

}  // namespace arbor
