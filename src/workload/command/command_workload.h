#pragma once

#include "build/builder.h"
#include "exec/gpus.h"
#include "workload/program_flags.h"

namespace arbor {

// The real Workload: the user's commands, in private checkouts under the sandbox.
class CommandWorkload : public Workload {
 public:
  // `folder` holds the checkouts. The other arguments must outlive it.
  CommandWorkload(const Spec& spec, const Repository& repository, const fs::path& folder, Meter& meter,
                  const Baseline& baseline, std::map<std::string, bool>& knob_rebuilds);

  virtual Attempt<Version> build_original(const BaseRevision& revision, Strings& warnings);

  Attempt<Version> build(const Candidate& candidate, const Version& from) override;
  std::optional<Failure> check(const Version& version, Seed seed) override;
  Attempt<Run> run(const Version& version, Seed seed, Side side, bool warm_up) override;
  std::optional<Finished> run_first_calls(const Version& version, Seed seed, Side side,
                                          const std::string& tool) override;
  [[nodiscard]] bool can_lockstep() const override;
  std::optional<RunPair> lockstep(const Version& incumbent, const Version& candidate, Seed seed,
                                  const Slices& slices) override;
  std::optional<Run> run_with_stops(const Version& version, Seed seed, const Stops& stops) override;
  [[nodiscard]] const Repository* repository() const override { return &m_shop.repository; }
  Seed draw_seed() override { return m_commands.draw_seed(); }

  // Whether the build leaves the editable sources out, or bench works just as well with them and all that was built
  // taken away. Costs up to three runs.
  virtual bool ignores_editable_code(const Version& original);

  // One that could not be taken says why in its diagnosis.
  virtual Profile profile(const Version& version);

  // What the build makes and can make again: its compilers' outputs, and the files that were not there before it.
  [[nodiscard]] Strings disposable_products(const Version& original) const;

  Finished execute(const std::string& command, const Version& version, double seconds) override;
  // The same for a command that a model chose, which sees none of the user's private files.
  virtual Finished execute_for_model(const std::string& command, const Version& version, double seconds);

  // That a server may have.
  [[nodiscard]] virtual std::vector<Gpu> gpus() const { return {}; }
  // Whether ARBOR_ARGS reaches a server, and what that may hold.
  [[nodiscard]] virtual bool takes_args() const { return false; }
  const ProgramFlags& flags();
  // What the server says of its flags.
  virtual std::string help() { return ""; }

  [[nodiscard]] const Workshop& workshop() const { return m_shop; }

 protected:
  [[nodiscard]] Call call(const char* name, const std::string& command, const Version& version, Seed seed = 0) const;
  [[nodiscard]] const Baseline& baseline() const { return m_baseline; }
  [[nodiscard]] Strings editable_files(const Version& version) const;
  // Those and all that was built, for `xargs -0`.
  [[nodiscard]] std::string removable_files(const Version& version) const;
  // A script or a pipeline may carry on after a part of it has failed.
  static bool speaks_of_missing_files(const std::string& log);

 private:
  [[nodiscard]] Job bench_job(const Version& version, Seed seed, Side side, Access access = Access::throwaway);
  [[nodiscard]] Attempt<Run> measured(Finished finished) const;
  bool meets_planted_delay(const Version& original);

  const Baseline& m_baseline;
  Checkouts m_checkouts;
  Commands m_commands;
  Workshop m_shop;
  Builder m_builder;
  std::optional<ProgramFlags> m_flags;
};

}  // namespace arbor
