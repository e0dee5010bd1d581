#pragma once

#include "build/builder.h"
#include "workload/workload_type.h"

namespace arbor {

// A workload that is built and checked by the commands under [target], in private checkouts under the sandbox.
class SandboxWorkload : public Workload {
 public:
  explicit SandboxWorkload(const WorkloadSetup& setup);

  Attempt<Original> build_original(const BaseRevision& revision) override;
  Attempt<Version> build(const Candidate& candidate, const Version& from) override {
    return m_builder.build(candidate, from);
  }
  std::optional<Failure> check(const Version& version, Seed seed) override;
  Seed draw_seed() override { return m_commands.draw_seed(); }
  Commands* commands() override { return &m_commands; }
  Finished execute(const std::string& command, const Version& version, double seconds, bool is_models) override;
  [[nodiscard]] bool has_filled_caches() const override {
    return Workload::has_filled_caches() || m_checkouts.has_filled_caches(Side::incumbent) ||
           m_checkouts.has_filled_caches(Side::candidate);
  }

 protected:
  // `name` is the command's key in arbor.toml, which sets its timeout. m_commands.job() makes a job of it.
  [[nodiscard]] Call call(const char* name, const std::string& command, const Version& version, Seed seed = 0) const;
  [[nodiscard]] Strings editable_files(const Version& version) const;
  // Those and all that was built, for `xargs -0`.
  [[nodiscard]] std::string removable_files(const Version& version) const;
  // A script or a pipeline may carry on after a part of it has failed.
  static bool speaks_of_missing_files(const std::string& log);

  Commands m_commands;
  Checkouts& m_checkouts = m_commands.checkouts();

 private:
  Builder m_builder;
};

}  // namespace arbor
