#pragma once

#include "executor/evaluator.h"

namespace arbor {

// Does all its work on this machine. A cluster's nodes use it too.
class LocalEvaluator final : public Evaluator {
 public:
  // With the registered type of workload, and checkouts inside `folder`.
  LocalEvaluator(const Spec& program, const std::string& kernel, Header& header, const Repository& repository,
                 const fs::path& folder, Budget& budget);
  // With any workload, whose spec and baseline are `spec` and the one in `header`.
  LocalEvaluator(const Spec& spec, Header& header, std::shared_ptr<Workload> workload, BaseRevision revision);

  using Evaluator::evaluate;
  Calibration calibrate(Scope scope) override;
  Evaluation evaluate(const EvalRequest& request, const OnPair& on_pair) override;
  Attempt<Version> build(const Candidate& incumbent) override;
  Attempt<Profile> profile(const Candidate& candidate) override;
  Attempt<Finished> execute(const ShellCommand& command) override;
  std::string help() override { return workload().help(); }
  Commands& commands() override { return *workload().commands(); }

 private:
  Original build_original() override;
  // With its original built.
  Workload& workload();
  Attempt<Version> build_beside(const Candidate& candidate);

  std::shared_ptr<Workload> m_workload;
  BaseRevision m_revision;
  WarmBuilds m_builds;
};

}  // namespace arbor
