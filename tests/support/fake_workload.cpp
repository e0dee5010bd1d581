#include "support/fake_workload.h"

#include "measure/calibrate.h"
#include "workload/server/sweep.h"

namespace arbor {

Attempt<Version> FakeWorkload::build(const Candidate& candidate, const Version& /*from*/) {
  if (const auto failure = builder(candidate)) return tl::unexpected(*failure);
  Build build{.tree = candidate.tree, .code = candidate.tree + std::to_string(candidate.padding)};
  if (links_programs) build.compilation.programs = {"app"};
  return Version{candidate, std::make_shared<Build>(build)};
}

tl::expected<RunPair, FailedRun> FakeWorkload::run_pair(const Version& incumbent, const Version& candidate,
                                                        const PairPlan& plan) {
  return servers == nullptr ? Workload::run_pair(incumbent, candidate, plan)
                            : run_starts(*this, *servers, incumbent, candidate, plan);
}

Sweep FakeWorkload::sweep(const Version& incumbent, const Version& candidate, const Pairs& usual) {
  return servers == nullptr ? Sweep{} : sweep_concurrencies(*this, *servers, incumbent, candidate, usual);
}

Attempt<Run> FakeWorkload::perform(const Occasion& occasion) {
  auto run = program(occasion);
  if (run) m_clock.advance(run->sample.wall);
  return run;
}

Attempt<Run> FakeWorkload::run_once(const Version& version, Seed seed, Side /*side*/, bool warm_up) {
  return perform({version.candidate, seed, warm_up, false});
}

std::optional<RunPair> FakeWorkload::lockstep(const Version& incumbent, const Version& candidate, Seed seed,
                                              const Slices& /*slices*/) {
  ++lockstep_pairs;
  const auto first = perform({incumbent.candidate, seed, false, true});
  const auto second = perform({candidate.candidate, seed, false, true});
  return first && second ? std::optional(RunPair{*first, *second}) : std::nullopt;
}

Run timed(double seconds, double busy, Metrics metrics) {
  metrics.insert({{"time", seconds}, {"peak_memory", 1e7}});
  Run run{.sample = {metrics, seconds, seconds * busy}, .output = "done\n"};
  for (const auto& [name, value] : metrics) run.units[name] = "";
  return run;
}

Spec fake_spec(const std::string& objective) {
  return read_spec("[target]\nbuild = 'fake'\nbench = 'fake'\ncheck = 'fake'\n[objective]\n" + objective, {});
}

void FakeBench::calibrate() {
  arbor::calibrate(workload, builds.original);
}

Evaluation FakeBench::evaluate(EvalRequest request, const std::string& name) {
  request.incumbent = incumbent;
  request.candidate = {.tree = name};
  request.incumbent_breaks_limits = !baseline.broken_limits.empty();
  request.may_lockstep = !lockstep_misleads;
  Evaluation evaluation = arbor::evaluate(request, workload, builds);
  lockstep_misleads = lockstep_misleads || evaluation.contradicts_lockstep;
  return evaluation;
}

}  // namespace arbor
