#pragma once

#include "workload/program_flags.h"
#include "workload/sandbox_workload.h"
#include "workload/server/audit.h"
#include "workload/server/block.h"

namespace arbor {

// A run is one load on the version's server.
class ServerWorkload final : public SandboxWorkload, Servers {
 public:
  explicit ServerWorkload(const WorkloadSetup& setup);

  Attempt<Original> build_original(const BaseRevision& revision) override;
  Attempt<Version> build(const Candidate& candidate, const Version& from) override;
  // Accuracy, and then the user's check, which has the server beside it.
  std::optional<Failure> check(const Version& version, Seed seed) override;
  tl::expected<RunPair, FailedRun> run_pair(const Version& incumbent, const Version& candidate,
                                            const PairPlan& plan) override;
  Profile profile(const Version& version) override;
  std::string help() override;
  Strings review_baseline(const Version& original) override;
  bool ignores_editable_code(const Version& original) override;
  std::optional<Failure> audit(const Version& incumbent, const Version& candidate) override;
  Sweep sweep(const Version& incumbent, const Version& candidate, const Pairs& usual) override;
  // With its accuracy.
  void annotate(const Version& version, Verdict& verdict) override;

 private:
  Attempt<Run> run_once(const Version& version, Seed seed, Side side, bool warm_up) override;
  Attempt<Run> load(const Version& version, Seed seed, Side side, const LoadSpec& load) override;
  void renew(Side side) override;
  void start_together(const Version& incumbent, const Version& candidate) override {
    m_pool.start_together(incumbent, candidate);
  }
  [[nodiscard]] bool fit_together() const override { return m_pool.fit_together(); }
  [[nodiscard]] bool is_up(const Version& version, Side side) const override;

  // Whether the serve command, or some file of the original, names the variable.
  [[nodiscard]] bool server_reads(const std::string& variable) const;
  std::optional<EngineProfiler> engine_profiler();
  void clear_the_way();

  QuestionMaker m_questions;
  ServerPool m_pool;
  AccuracyGate m_accuracy;
  Audit m_audit;
  Version m_original;
  std::optional<std::string> m_help;
};

}  // namespace arbor
