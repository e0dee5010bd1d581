#include "support/fake_lab.h"

#include "measure/calibrate.h"

namespace arbor {

Attempt<Version> FakeLab::build(const Candidate& candidate, const Version& /*from*/) {
  Build build{.tree = candidate.tree, .code = candidate.tree + std::to_string(candidate.padding)};
  if (links_programs) build.compilation.programs = {"app"};
  return Version{candidate, std::make_shared<Build>(build)};
}

Attempt<Run> FakeLab::perform(const Occasion& occasion) {
  auto run = program(occasion);
  if (run) m_clock.advance(run->sample.wall);
  return run;
}

Attempt<Run> FakeLab::run(const Version& version, Seed seed, Side /*side*/, bool warm_up) {
  return perform({version.candidate, seed, warm_up, false});
}

std::optional<RunPair> FakeLab::lockstep(const Version& incumbent, const Version& candidate, Seed seed,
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

FakeBench::FakeBench(const std::string& objective, uint64_t seed)
    : spec(parse_spec("[target]\nbench = 'fake'\ncheck = 'fake'\n[objective]\n" + objective, {})),
      lab(clock, seed),
      original(*lab.build({.tree = "original"}, {})),
      incumbent(original) {}

void FakeBench::calibrate() {
  arbor::calibrate(rig, original);
}

Judgement FakeBench::judge(const std::string& name, const Notebook& notebook) {
  return Gate(rig).judge({.tree = name}, {original, incumbent, !baseline.broken_limits.empty()}, notebook);
}

}  // namespace arbor
