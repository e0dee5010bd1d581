#pragma once

#include "executor/slurm/allocation.h"

namespace arbor {

// Has each call carried out by a LocalEvaluator on the campaign's allocation. The checkouts are on a file system that
// both see.
class RemoteEvaluator final : public Evaluator {
 public:
  // The references must outlive it.
  RemoteEvaluator(CampaignState& state, std::string kernel, const Repository& repository, const fs::path& folder,
                  Allocation& allocation);

  Calibration calibrate(Scope scope) override;
  Evaluation evaluate(const EvalRequest& request, const OnPair& on_pair) override;
  Attempt<Version> build(const Candidate& incumbent) override { return attempt<Version>("build", incumbent); }
  Attempt<Profile> profile(const Candidate& candidate) override { return attempt<Profile>("profile", candidate); }
  Attempt<Finished> execute(const ShellCommand& command) override { return attempt<Finished>("execute", command); }
  std::string help() override { return ask("help", {}).at("value"); }
  Commands& commands() override;

 private:
  Original build_original() override { return ask("original", {}).at("value"); }
  Packet ask(const char* verb, const Packet& request, const OnPair& on_pair = {});

  template <typename T>
  Attempt<T> attempt(const char* verb, const Packet& request) {
    const Packet reply = ask(verb, request);
    if (reply.contains("failure")) return tl::unexpected(reply.at("failure").get<Failure>());
    return reply.at("value").get<T>();
  }

  std::string m_kernel;
  const Repository& m_repository;
  fs::path m_folder;
  Budget& m_budget;
  Allocation& m_allocation;
  std::optional<Commands> m_commands;
};

}  // namespace arbor
