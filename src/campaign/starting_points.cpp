#include "campaign/starting_points.h"

#include "base/error.h"
#include "base/quantity_text.h"
#include "measure/calibrate.h"
#include "source/sources.h"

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

void adopt_check(const Rig& rig, const Version& best, CampaignState& state) {
  const double start = rig.meter.now();
  rig.baseline.check_seconds = rig.spec.target.timeout.check;  // the old check's time is no limit for the new one
  const auto failure = rig.lab.check(best, rig.lab.draw_seed());
  rig.baseline.check_seconds = rig.meter.now() - start;
  if (failure && state.tree().keeps().empty()) throw_baseline_failure(*failure);
  if (failure) {
    throw Error(Fault::usage, "the best version so far fails the new check: {}. Start again with `arbor run --fresh`",
                failure->detail);
  }
  state.header().check = rig.spec.target.check;
}

}  // namespace

Node measure_baseline(Station& station, CampaignState& state) {
  state.set_activity("measuring the baseline");
  const Spec& spec = station.rig().spec;
  const Baseline& baseline = station.rig().baseline;
  const Version& original = station.original();
  const Meter& meter = state.meter();
  const double start = meter.now();

  for (const std::string& warning : station.calibrate()) state.warn(warning);
  if (meter.affords(30, 30 * baseline.run_seconds) && station.lab().ignores_editable_code(original)) {
    state.warn(fmt::format(
        "{0} never runs the editable code, so no patch can make it faster. Check edit under [target], and that {0} "
        "runs this checkout and not an installed copy",
        spec.serve ? "the server" : "bench"));
  }
  const Build& build = *original.build;
  if (build.compilation.toolchains.empty() && !build.code.empty()) state.warn(k_unseen_compiler);
  state.store().save_products(station.lab().disposable_products(original));
  state.header().check = spec.target.check;

  return {.action = {.title = "Baseline", .category = "baseline", .origin = Origin::baseline},
          .candidate = original.candidate,
          .verdict = Verdict{.detail = baseline_text(baseline, spec.objective.metric),
                             .metrics = baseline.metrics,
                             .plain_runs = 4,
                             .verified = true,
                             .roofline = station.roofline_of(original.candidate, baseline.metrics)},
          .runs = static_cast<int>(meter.runs()),
          .seconds = meter.now() - start + build.seconds};
}

Version restore_best(Station& station, CampaignState& state) {
  const Spec& spec = station.rig().spec;
  const auto best = station.lab().build(state.tree().best().candidate, station.original());
  if (!best) {
    throw Error(
        best.error().reason == Reason::frozen_file ? Fault::usage : Fault::baseline,
        "the best version so far no longer builds: {}. Undo what has changed, or start again with `arbor run --fresh`",
        best.error().detail);
  }
  if (state.header().check != spec.target.check) adopt_check(station.rig(), *best, state);
  state.save();
  return *best;
}

Node measure_subtree_root(Station& station, const std::string& kernel, CampaignState& state) {
  for (const std::string& warning : station.calibrate()) state.warn(warning);
  const Tree& tree = state.tree();
  // Its settings are the program's, and stay out of the harness.
  Node node{.id = tree.next_id(),
            .parent = tree.best().id,
            .action = {.title = "Search " + kernel + " on its micro-benchmark",
                       .category = "kernel",
                       .origin = Origin::specialist,
                       .depth = Depth::verified_screen,
                       .target = kernel,
                       .kernel = kernel},
            .candidate = {.tree = tree.best().candidate.tree}};
  node.verdict = node.candidate == station.original().candidate
                     ? Verdict{.reason = Reason::screened, .metrics = station.rig().baseline.metrics, .verified = true}
                     : station.judge({Depth::verified_screen, station.original().candidate, node.candidate}, {})
                           .value_or(verdict_of({Reason::voided}));
  if (node.ended(Reason::screened)) {
    node.verdict->detail = fmt::format("a call takes {:.4g} ms", 1e3 * node.verdict->metrics.at("seconds"));
    node.verdict->roofline = station.roofline_of(node.candidate, node.verdict->metrics);
  }
  return node;
}

}  // namespace arbor
