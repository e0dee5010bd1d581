#include "propose/agent/experiments.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "propose/agent/briefs.h"
#include "propose/agent/history.h"
#include "workload/formats/metrics.h"

namespace arbor {
namespace {

// Those that leave room for a keep.
int spare_pairs(const Budget& budget, const Baseline& baseline, int wanted) {
  const auto affords = [&](double runs) {
    return budget.affords(static_cast<int64_t>(runs), runs * budget.run_seconds());
  };
  while (wanted > 0 && !affords(k_runs_to_keep + wanted * baseline.pair_runs())) --wanted;
  return wanted;
}

ToolText failed_experiment(const Verdict& verdict) {
  return tl::unexpected(fmt::format("{}\n{}", verdict.explanation(), verdict.log));
}

// Many while they are cheap, and a few if they are not.
int pairs_for_bench(const Baseline& baseline, double pair_seconds) {
  const double most = baseline.spread == 0 ? 4 : std::clamp(3 / pair_seconds, 4.0, 12.0);
  return static_cast<int>(std::clamp(std::ceil(20 / pair_seconds), 1.0, most));
}

// A slow workload gets a single pair, which is as doubtful as one of the baseline's.
std::optional<Effect> effect_of_one(const Advantages& pair, const Baseline& baseline) {
  if (pair.is_difference) return std::nullopt;
  const double advantage = pair.values.at(0);
  return Effect{.value = std::expm1(advantage),
                .low = std::expm1(advantage - 2 * baseline.cautious_spread()),
                .high = std::expm1(advantage + 2 * baseline.cautious_spread()),
                .advantage = advantage,
                .pairs = 1};
}

Observation gains_in(const Evaluation& tried, const Objective& objective, const Baseline& baseline) {
  constexpr size_t k_most_cases = 20;
  const Verdict& verdict = tried.verdict;
  const auto values_text = [&](const std::string& name) {
    return fmt::format("\n{}: {:.4g} before, {:.4g} with your change", excerpt(name, 80),
                       verdict.incumbent_metrics.at(name), verdict.metrics.at(name));
  };
  std::string text = values_text(objective.metric);
  Strings cases = cases_of(verdict.metrics, objective.metric, baseline.units);
  cases.resize(std::min(cases.size(), k_most_cases));
  for (const std::string& name : cases) text += verdict.incumbent_metrics.contains(name) ? values_text(name) : "";
  Pairs sliced = tried.pairs;
  std::erase_if(sliced, [](const Pair& pair) { return !pair.lockstep; });
  // The detail says why lockstep cannot be trusted.
  auto effect = sliced.size() > 2 && verdict.detail.empty()
                    ? effect_of(advantages_of(sliced, objective, baseline), "lockstep", baseline)
                    : verdict.effect;
  if (!effect) effect = effect_of_one(advantages_of(tried.pairs, objective, baseline), baseline);
  if (effect) text += fmt::format("\nIn all: {}, from {}", describe(*effect), count_of(effect->pairs, "pair"));
  return {text, effect};
}

// A failure of the other side, or of the budget, is not the draft's: the search deals with it.
Observation try_draft(const Candidate& base, const Candidate& draft, const Experiment& experiment, Evaluator& evaluator,
                      const Budget& budget) {
  constexpr int k_lockstep_pairs = 5;
  const Spec& spec = evaluator.spec();
  const Baseline& baseline = evaluator.baseline();
  const bool times_it = experiment.kind == "bench";
  // A built-in check has run the workload already.
  const bool only_checks = !times_it && spec.workload.built_in_check;
  const double pair_seconds = baseline.pair_runs() * budget.run_seconds();
  const int pairs = spare_pairs(budget, baseline, times_it ? pairs_for_bench(baseline, pair_seconds) : 1);
  const bool slices =
      times_it && baseline.spread > 0.02 && pair_seconds < 1 && spare_pairs(budget, baseline, 10 * pairs) == 10 * pairs;
  const Evaluation tried = evaluator.evaluate({.purpose = only_checks ? Purpose::check : Purpose::sample,
                                               .incumbent = base,
                                               .candidate = draft,
                                               .checks = experiment.skips_check ? 0 : 1,
                                               .pairs = pairs,
                                               .lockstep_pairs = slices ? k_lockstep_pairs : 0});
  if (tried.has_failed() && !tried.is_void()) return {failed_experiment(tried.verdict)};
  const Metrics& metrics = tried.verdict.metrics;
  const std::string accuracy = metrics.contains("accuracy") ? fmt::format("{:.4f}", metrics.at("accuracy")) : "";
  if (only_checks && !accuracy.empty())
    return {fmt::format("It builds, starts, and passes the check, with an accuracy of {}.", accuracy)};
  const char* checked = experiment.skips_check ? "" : ", passes the check";
  if (tried.failed || tried.pairs.empty())
    return {fmt::format("It builds{}. There is no budget left for more: submit it.", checked)};

  std::string text =
      fmt::format("It builds{} and runs{}.", checked, baseline.same_output ? ", with the same output" : "");
  if (!times_it) return {text};
  const Observation gains = gains_in(tried, spec.objective, baseline);
  return {text + *gains.text + (accuracy.empty() ? "" : "\naccuracy: " + accuracy), gains.effect};
}

std::string profile_of_draft(const Candidate& draft, size_t most, Evaluator& evaluator) {
  return profile_with_code(evaluator.profile(draft).value_or(Profile{}), most, evaluator.commands().repository(),
                           draft.tree);
}

ToolText run_for_model(const Experiment& experiment, const Candidate& draft, Evaluator& evaluator,
                       const Budget& budget) {
  const std::string& command = experiment.command;
  constexpr double k_most_seconds = 120;
  if (!evaluator.spec().sandbox.enabled)
    return tl::unexpected<std::string>("This campaign has no sandbox, so run is not available.");
  if (trim(command).empty() || command.size() > 100'000 || command.find('\0') != std::string::npos)
    return tl::unexpected<std::string>("Give a shell command of up to 100 kB.");
  const auto finished =
      evaluator.execute({command, draft, std::clamp(budget.seconds_left() / 4, 0.1, k_most_seconds), true});
  if (!finished) return failed_experiment(verdict_of(finished.error()));
  const auto failure = failure_of(*finished, "it", Reason::check_failed);
  if (experiment.kind == "generate")
    return failure ? tl::unexpected(failure->detail + "\n" + last_lines(finished->err)) : ToolText(finished->out);
  return fmt::format(
      "{}{}[{}]", finished->out, finished->err,
      failure ? failure->detail.substr(0, failure->detail.find(':')) : "done in " + format_duration(finished->wall));
}

}  // namespace

Observation carry_out(const Experiment& experiment, CampaignState& state, Evaluator& evaluator, const Sources& sources,
                      const KnownPatches& known) {
  const Tree& tree = state.tree();
  const bool is_trial = experiment.kind == "check" || experiment.kind == "bench";
  if (const auto twin = is_trial ? known.twin_of(experiment.change) : std::nullopt)
    return {tl::unexpected(
        fmt::format("This very change has had its verdict: {}. Do something else.", outcome_line(tree.at(*twin))))};

  // On the best version, where it will be judged; or else on the one that it was written for.
  // What is generated goes into the draft, and so must not hold what was kept since.
  Candidate base = (experiment.kind == "generate" ? tree.at(experiment.base) : tree.best()).candidate;
  auto draft = sources.changed(base, experiment.change);
  if (!draft) draft = sources.changed(base = tree.at(experiment.base).candidate, experiment.change);
  if (!draft) return {failed_experiment(verdict_of(draft.error()))};
  const Evaluation built =
      evaluator.evaluate({.purpose = Purpose::check, .incumbent = base, .candidate = *draft, .checks = 0});
  if (built.failed) return {failed_experiment(built.verdict)};

  if (experiment.kind == "build") return {"It builds."};
  if (experiment.kind == "run" || experiment.kind == "generate")
    return {run_for_model(experiment, *draft, evaluator, state.budget())};
  const Baseline& baseline = state.baseline();
  if (experiment.kind == "profile") {
    if (spare_pairs(state.budget(), baseline, 1) == 0)
      return {tl::unexpected<std::string>("There is no budget left for a profile.")};
    return {profile_of_draft(*draft, 16, evaluator)};
  }
  Observation trial = try_draft(base, *draft, experiment, evaluator, state.budget());
  // Asking for it would cost a turn, which takes longer than a short run.
  const bool is_cheap = baseline.cpu_seconds >= 0.01 && baseline.run_seconds < 10 && !evaluator.spec().kernel &&
                        spare_pairs(state.budget(), baseline, 50) == 50;
  if (trial.text && experiment.kind == "bench" && is_cheap)
    *trial.text += "\n\nYour draft's profile:\n" + profile_of_draft(*draft, 10, evaluator);
  return trial;
}

}  // namespace arbor
