#pragma once

#include "workload/command/command_workload.h"
#include "workload/server/audit.h"
#include "workload/server/live_profiler.h"

namespace arbor {

// The Workload for [serve] and [load]: a run is one load on the version's server.
class ServerWorkload final : public CommandWorkload, public Servers {
 public:
  // As CommandWorkload.
  ServerWorkload(const Spec& spec, const Repository& repository, const fs::path& folder, Meter& meter,
                 const Baseline& baseline, std::map<std::string, bool>& knob_rebuilds);

  Attempt<Version> build_original(const BaseRevision& revision, Strings& warnings) override;
  Attempt<Version> build(const Candidate& candidate, const Version& from) override;
  // Accuracy, and then the user's check, which has the server beside it.
  std::optional<Failure> check(const Version& version, Seed seed) override;
  Attempt<Run> run(const Version& version, Seed seed, Side side, bool warm_up) override;
  [[nodiscard]] bool can_lockstep() const override { return false; }
  Servers* servers() override { return this; }
  bool ignores_editable_code(const Version& original) override;
  Profile profile(const Version& version) override;
  [[nodiscard]] std::vector<Gpu> gpus() const override { return m_pool.gpus(); }
  [[nodiscard]] bool takes_args() const override { return server_reads("ARBOR_ARGS", m_original.candidate.tree); }
  std::string help() override;

  Attempt<Run> load(const Version& version, Seed seed, Side side, int64_t concurrency) override;
  void renew(Side side) override;
  [[nodiscard]] bool fit_together() const override { return m_pool.fit_together(); }
  [[nodiscard]] bool is_up(const Version& version, Side side) const override;
  double accuracy_of(const Version& version) override;
  std::optional<Failure> audit(const Version& incumbent, const Version& candidate) override;

 private:
  // Whether the serve command, or some file of `tree`, names the variable.
  [[nodiscard]] bool server_reads(const std::string& variable, const std::string& tree) const;
  std::optional<EngineProfiler> engine_profiler();
  void clear_the_way();

  QuestionMaker m_questions;
  ServerPool m_pool;
  AccuracyGate m_accuracy;
  Audit m_audit;
  Version m_original;
};

}  // namespace arbor
