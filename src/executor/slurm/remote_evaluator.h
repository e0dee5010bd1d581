#pragma once

#include "executor/slurm/allocation.h"
#include "workload/command/command_workload.h"

namespace arbor {

// The Workload on a cluster: each call is carried out by the same lab on the campaign's allocation. The checkouts are
// on a file system that both see.
class RemoteLab final : public CommandWorkload, public Servers {
 public:
  // As CommandWorkload. `kernel` names the station.
  RemoteLab(const Spec& spec, const Repository& repository, const fs::path& folder, Meter& meter,
            const Baseline& baseline, std::map<std::string, bool>& knob_rebuilds, Allocation& allocation,
            std::string kernel);

  Attempt<Version> build_original(const BaseRevision& revision, Strings& warnings) override;
  Attempt<Version> build(const Candidate& candidate, const Version& from) override;
  std::optional<Failure> check(const Version& version, Seed seed) override;
  Attempt<Run> run(const Version& version, Seed seed, Side side, bool warm_up) override;
  std::optional<Finished> run_first_calls(const Version& version, Seed seed, Side side,
                                          const std::string& tool) override;
  [[nodiscard]] bool can_lockstep() const override { return !workshop().spec.serve && CommandWorkload::can_lockstep(); }
  std::optional<RunPair> lockstep(const Version& incumbent, const Version& candidate, Seed seed,
                                  const Slices& slices) override;
  std::optional<Run> run_with_stops(const Version& version, Seed seed, const Stops& stops) override;
  Servers* servers() override { return workshop().spec.serve ? this : nullptr; }
  [[nodiscard]] int venue() const override { return m_allocation.losses(); }
  bool ignores_editable_code(const Version& original) override;
  Profile profile(const Version& version) override;
  Finished execute(const std::string& command, const Version& version, double seconds) override;
  Finished execute_for_model(const std::string& command, const Version& version, double seconds) override;
  [[nodiscard]] std::vector<Gpu> gpus() const override;
  [[nodiscard]] bool takes_args() const override;
  std::string help() override;

  Attempt<Run> load(const Version& version, Seed seed, Side side, int64_t concurrency) override;
  void renew(Side side) override;
  [[nodiscard]] bool fit_together() const override;
  [[nodiscard]] bool is_up(const Version& version, Side side) const override;
  double accuracy_of(const Version& version) override;
  std::optional<Failure> audit(const Version& incumbent, const Version& candidate) override;

 private:
  nlohmann::json ask(const char* verb, const std::vector<const Version*>& versions,
                     nlohmann::json more) const;  // NOLINT(modernize-use-nodiscard)

  Allocation& m_allocation;
  std::string m_kernel;
};

}  // namespace arbor
