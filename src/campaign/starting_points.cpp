#include "campaign/starting_points.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/quantity_text.h"
#include "base/units.h"

namespace arbor {
namespace {

std::string baseline_text(const Baseline& baseline, const std::string& metric) {
  const double value = baseline.metrics.at(metric);
  const std::string shown = format_quantity(value, baseline.units.at(metric));
  const std::string noise = baseline.is_rough      ? "from one run"
                            : baseline.spread == 0 ? "the same on every run"
                            : baseline.is_difference
                                ? fmt::format("two runs differ by about {:.2g}", baseline.noise)
                                : fmt::format("two runs differ by about {:.2g}%", 100 * baseline.spread);
  return fmt::format("{} is {}; {}", metric, shown, noise);
}

void adopt_check(Evaluator& evaluator, CampaignState& state) {
  const Candidate& best = state.tree().best().candidate;
  const double start = state.budget().now();
  state.baseline().check_seconds =
      state.spec().target.timeout.check;  // the old check's time is no limit for the new one
  const auto failed = evaluator.evaluate({.purpose = Purpose::check, .incumbent = best, .candidate = best}).failed;
  state.baseline().check_seconds = state.budget().now() - start;
  if (failed && state.tree().keeps().empty()) throw_baseline_failure(failed->failure);
  if (failed)
    throw Error(Fault::usage, "the best version so far fails the new check: {}. Start again with `arbor run --fresh`",
                failed->failure.detail);
  state.header().check = state.spec().target.check;
}

}  // namespace

Node measure_baseline(Evaluator& evaluator, CampaignState& state) {
  state.set_activity("measuring the baseline");
  const Original& original = evaluator.original();
  const Budget& budget = state.budget();
  const double start = budget.now();
  const int64_t runs_before = budget.runs();
  const Calibration calibration = evaluator.calibrate(Scope::campaign);
  for (const std::string& warning : calibration.warnings) state.warn(warning);
  const Build& build = *original.version.build;
  if (build.compilation.toolchains.empty() && !build.code.empty()) state.warn(k_unseen_compiler);
  state.store().save_products(original.products);
  state.header().check = state.spec().target.check;
  return {.action = {.title = "Baseline", .category = "baseline", .origin = Origin::baseline},
          .candidate = original.version.candidate,
          .verdict = Verdict{.detail = baseline_text(state.baseline(), state.spec().objective.metric),
                             .metrics = state.baseline().metrics,
                             .plain_runs = 4,
                             .verified = true,
                             .roofline = calibration.roofline},
          .runs = static_cast<int>(budget.runs() - runs_before),
          .seconds = budget.now() - start + build.seconds};
}

void restore_best(Evaluator& evaluator, CampaignState& state) {
  if (const auto best = evaluator.build(state.tree().best().candidate); !best) {
    throw Error(
        best.error().reason == Reason::frozen_file ? Fault::usage : Fault::baseline,
        "the best version so far no longer builds: {}. Undo what has changed, or start again with `arbor run --fresh`",
        best.error().detail);
  }
  if (state.header().check != state.spec().target.check) adopt_check(evaluator, state);
  state.save();
}

Node measure_subtree_root(const Action& action, Executor& executor, CampaignState& state) {
  state.set_activity("measuring " + action.kernel + " on its micro-benchmark");
  const Budget& budget = state.budget();
  const double start = budget.now();
  const int64_t runs_before = budget.runs();
  executor.discard_builds_of(action.kernel);  // an earlier try may have had another plan
  Evaluator& evaluator = executor.evaluator(action.kernel);
  const Calibration calibration = evaluator.calibrate(Scope::checked);
  for (const std::string& warning : calibration.warnings) state.warn(warning);

  const Tree& tree = state.tree();
  const Candidate& original = evaluator.original().version.candidate;
  // Its settings are the program's, and stay out of the harness.
  Node node{.id = tree.next_id(),
            .parent = tree.best().id,
            .action = action,
            .candidate = {.tree = tree.best().candidate.tree}};
  node.verdict =
      node.candidate == original
          ? Verdict{.reason = Reason::screened,
                    .metrics = evaluator.baseline().metrics,
                    .verified = true,
                    .roofline = calibration.roofline}
          : evaluator.evaluate({.purpose = Purpose::screen, .incumbent = original, .candidate = node.candidate})
                .verdict;
  if (node.ended(Reason::screened))
    node.verdict->detail = fmt::format("a call takes {:.4g} ms", 1e3 * node.verdict->metrics.at("seconds"));
  node.runs = static_cast<int>(budget.runs() - runs_before);
  node.seconds = budget.now() - start;
  state.save();
  return node;
}

}  // namespace arbor
