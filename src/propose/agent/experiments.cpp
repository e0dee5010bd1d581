#include "propose/agent/experiments.h"

#include <fmt/format.h>

#include "base/units.h"
#include "propose/agent/briefs.h"
#include "propose/agent/history.h"
#include "propose/knobs/knob_search.h"
#include "source/sources.h"

namespace arbor {
namespace {

constexpr size_t k_bench_pairs = 4;
constexpr double k_bench_seconds = 20;

// After two more runs.
bool leaves_room_for_a_keep(const Rig& rig) {
  constexpr double k_runs = 2 + k_runs_to_keep;
  return rig.meter.affords(static_cast<int64_t>(k_runs), k_runs * rig.baseline.run_seconds);
}

ToolText failed(const Failure& failure) {
  return tl::unexpected(fmt::format("{}\n{}", verdict_of(failure).explanation(), failure.log));
}

// A failure of the other side, or of the budget, is not the draft's: the gate deals with it.
ToolText compare(Campaign& bench, const Version& base, const Version& draft, bool times_it) {
  const Rig& rig = bench.rig();
  const auto failure = rig.lab.check(draft, rig.lab.draw_seed());
  if (failure && failure->reason != Reason::out_of_budget) return failed(*failure);
  // The check has had the server under load, and a pair would cost two starts.
  if (rig.spec.serve && !times_it && !failure)
    return fmt::format("It builds, starts, and passes the check, with an accuracy of {:.4f}.",
                       rig.lab.servers()->accuracy_of(draft));
  PairedRunner runner(rig, base, draft, {});
  const double until = rig.meter.now() + k_bench_seconds;
  const auto wants_more = [&] {
    return runner.plain().empty() || (times_it && runner.plain().size() < k_bench_pairs && rig.meter.now() < until);
  };
  while (wants_more() && leaves_room_for_a_keep(rig)) {
    const auto halt = runner.add_plain();
    if (halt && halt->side == Side::candidate && halt->failure.reason != Reason::out_of_budget)
      return failed(halt->failure);
    if (halt) break;
  }
  if (runner.plain().empty()) return "It builds and passes the check. There is no budget left for more: submit it.";
  std::string text =
      fmt::format("It builds, passes the check and runs{}.", rig.baseline.same_output ? ", with the same output" : "");
  if (!times_it) return text;
  const std::string& metric = rig.spec.objective.metric;
  for (const Pair& pair : runner.plain())
    text += fmt::format("\n{}: {:.4g} before, {:.4g} with your change", metric, pair.incumbent.metrics.at(metric),
                        pair.candidate.metrics.at(metric));
  if (rig.spec.serve) text += fmt::format("\naccuracy: {:.4f}", rig.lab.servers()->accuracy_of(draft));
  if (const auto effect = effect_of(runner.advantages(runner.plain()), "plain", rig.baseline))
    text += "\nIn all: " + describe(*effect);
  return text + fmt::format(
                    "\nTwo runs of the same code differ by about {:.2g}% here. The gate resolves far smaller gains "
                    "than these few runs do.",
                    100 * rig.baseline.spread);
}

ToolText run_command(const std::string& command, const Version& draft, CommandWorkload& lab) {
  const Workshop& shop = lab.workshop();
  constexpr double k_most_seconds = 120;
  if (!shop.checkouts.sandbox().isolates())
    return tl::unexpected<std::string>("This campaign has no sandbox, so run is not available.");
  if (trim(command).empty() || command.size() > 100'000 || command.find('\0') != std::string::npos)
    return tl::unexpected<std::string>("Give a shell command of up to 100 kB.");
  const Finished finished =
      lab.execute_for_model(command, draft, std::clamp(shop.meter.seconds_left() / 4, 0.1, k_most_seconds));
  const auto failure = failure_of(finished, "it", Reason::check_failed);
  return fmt::format(
      "{}{}[{}]", finished.out, finished.err,
      failure ? failure->detail.substr(0, failure->detail.find(':')) : "done in " + format_duration(finished.wall));
}

}  // namespace

ToolText carry_out(const Experiment& experiment, Campaign& bench, const KnownPatches& known) {
  const Workshop& shop = bench.lab().workshop();
  const auto twin =
      experiment.kind == "check" || experiment.kind == "bench" ? known.twin_of(experiment.change) : std::nullopt;
  if (twin)
    return tl::unexpected(fmt::format("This very change has had its verdict: {}. Do something else.",
                                      outcome_line(bench.tree().at(*twin))));
  // On the best version, where it will be judged; or else on the one that it was written for.
  Attempt<Version> base = bench.best();
  auto candidate = changed(base->candidate, experiment.change, shop.repository, shop.spec);
  if (!candidate) {
    base = bench.lab().build(bench.tree().at(experiment.base).candidate, bench.best());
    candidate = base.and_then(
        [&](const Version& own) { return changed(own.candidate, experiment.change, shop.repository, shop.spec); });
  }
  const auto draft = candidate.and_then([&](const Candidate& own) { return bench.lab().build(own, *base); });
  if (!draft) return failed(draft.error());
  if (experiment.kind == "build") return "It builds.";
  if (experiment.kind == "run") return run_command(experiment.command, *draft, bench.lab());
  if (experiment.kind != "profile") return compare(bench, *base, *draft, experiment.kind == "bench");
  if (!leaves_room_for_a_keep(bench.rig()))
    return tl::unexpected<std::string>("There is no budget left for a profile.");
  return profile_lines(bench.lab().profile(*draft));
}

}  // namespace arbor
