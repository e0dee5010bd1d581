#pragma once

#include "executor/executor.h"

namespace arbor {

// Evaluates one candidate at a time, on this machine.
class LocalExecutor final : public Executor {
 public:
  using MakeEvaluator = std::function<std::unique_ptr<Evaluator>(const std::string& kernel)>;

  LocalExecutor(CampaignState& state, const fs::path& folder, MakeEvaluator make)
      : Executor(state, folder), m_make(std::move(make)) {}

  [[nodiscard]] int64_t capacity() const override { return 1; }
  void submit(const Node& node) override { m_queued = node; }
  std::optional<Result> next_result() override;
  [[nodiscard]] std::vector<const Node*> pending() const override {
    return m_queued ? std::vector{&*m_queued} : std::vector<const Node*>();
  }

 private:
  std::unique_ptr<Evaluator> make_evaluator(const std::string& kernel) override { return m_make(kernel); }

  MakeEvaluator m_make;
  std::optional<Node> m_queued;
};

}  // namespace arbor
