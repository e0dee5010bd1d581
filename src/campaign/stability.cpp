#include "campaign/stability.h"

#include "base/error.h"

namespace arbor {
namespace {

bool fails_alike(Workbench& bench, const Version& version, const Halt& halt) {
  const Rig& rig = bench.rig();
  const bool compares = halt.failure.reason == Reason::wrong_output;
  if (!rig.meter.affords(compares ? 2 : 1, 0, true)) return false;
  rig.meter.count_run();
  const auto run = rig.lab.run(version, halt.seed, Side::candidate, false);
  if (!run || !compares) return !run;
  rig.meter.count_run();
  const auto expected = rig.lab.run(bench.original(), halt.seed, Side::incumbent, false);
  return !expected || OutputComparer(rig.spec).difference(expected->output, run->output);
}

}  // namespace

void stabilise(Workbench& bench, const Halt& halt) {
  const std::vector<Keep> keeps = bench.tree().keeps();
  // Where the original is known to fail now and then, only a failure that repeats counts against a keep.
  if (halt.by_original || keeps.empty() || fails_alike(bench, bench.original(), halt) ||
      (bench.is_original_flaky() && !fails_alike(bench, bench.best(), halt))) {
    return bench.tolerate(halt);
  }
  // The first keep with which that seed fails; where the failure does not repeat, the latest.
  auto culprit = keeps.begin();
  for (; culprit + 1 != keeps.end(); ++culprit) {
    const auto version = bench.build_with({keeps.begin(), culprit + 1});
    if (version && fails_alike(bench, *version, halt)) break;
  }
  // Where later changes need it, they go first.
  for (const NodeId keep : {culprit->node, keeps.back().node}) {
    const Withdrawal withdrawal{.keep = keep, .restores = true};
    const auto rest = bench.build_with(keeps_after(keeps, withdrawal));
    if (!rest) continue;
    return bench.withdraw(withdrawal, *rest,
                          fmt::format("it is unstable: {} (ARBOR_SEED={})", halt.failure.detail, halt.seed));
  }
  throw Error(Fault::baseline,
              "the best version is unstable ({}), and the one before it could not be built. Run again, with a larger "
              "budget if it has run out",
              halt.failure.detail);
}

}  // namespace arbor
