#pragma once

#include "workload/sandbox_workload.h"

namespace arbor {

// A run is one execution of WorkloadSpec::command, whose output and written files are its answer.
class CommandWorkload : public SandboxWorkload {
 public:
  using SandboxWorkload::SandboxWorkload;

  Profile profile(const Version& version) override;
  bool ignores_editable_code(const Version& original) override;
  [[nodiscard]] bool can_lockstep() const override;
  std::optional<RunPair> lockstep(const Version& incumbent, const Version& candidate, Seed seed,
                                  const Slices& slices) override;
  std::optional<Run> run_with_stops(const Version& version, Seed seed, const Stops& stops) override;
  std::optional<Finished> run_first_calls(const Version& version, Seed seed, Side side, const std::string& tool,
                                          const Strings& changed) override;

 private:
  Attempt<Run> run_once(const Version& version, Seed seed, Side side, bool warm_up) override;
  [[nodiscard]] Job bench_job(const Version& version, Seed seed, Side side, Access access = Access::throwaway);
  [[nodiscard]] Attempt<Run> measured(Finished finished) const;
  bool meets_planted_delay(const Version& original);
};

inline WorkloadType command_workload_type() {
  return {
      "bench", make_workload<CommandWorkload>, {}, [](const Spec&) { return std::map<std::string, std::string>(); }};
}

}  // namespace arbor
