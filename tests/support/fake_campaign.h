#pragma once

#include "campaign/search_loop.h"
#include "executor/executor.h"
#include "support/fake_workload.h"

namespace arbor {

// A tree is "original" with the name of each patch after it. A patch does not apply to a tree that has it already.
class FakeSources final : public Sources {
 public:
  using Sources::Sources;

  [[nodiscard]] std::string diff(const std::string& from, const std::string& to) const override {
    return to.substr(std::min(from.size() + 1, to.size()));
  }
  [[nodiscard]] std::string snapshot(const fs::path& /*folder*/, const std::string& tree,
                                     Strings& /*left_out*/) const override {
    return tree;
  }

 private:
  [[nodiscard]] tl::expected<std::string, std::string> apply(const std::string& tree,
                                                             const std::string& patch) const override;
  [[nodiscard]] bool has(const std::string& /*tree*/) const override { return true; }
};

bool has_patch(const Candidate& candidate, const std::string& patch);

// Has up to `jobs` candidates under way, and answers the oldest first, as a cluster might.
class FakeExecutor final : public Executor {
 public:
  FakeExecutor(CampaignState& state, std::shared_ptr<Workload> workload)
      : Executor(state, {}), m_workload(std::move(workload)) {}

  [[nodiscard]] int64_t capacity() const override { return jobs; }
  void submit(const Node& node) override { m_queue.push_back(node); }
  std::optional<Result> next_result() override;
  [[nodiscard]] std::vector<const Node*> pending() const override;

  int64_t jobs = 1;

 private:
  std::unique_ptr<Evaluator> make_evaluator(const std::string& kernel) override;

  std::shared_ptr<Workload> m_workload;
  std::deque<Node> m_queue;
};

class SilentObserver final : public Observer {
 public:
  void on_note(const std::string& /*text*/) override {}
  void on_warning(const std::string& /*text*/) override {}
  void on_verdict(const Node& /*node*/) override {}
  void on_progress(const std::string& /*activity*/, std::optional<double> /*used*/,
                   const std::string& /*left*/) override {}
};

// The real loop and closing proof, on a FakeWorkload and with the records in memory.
struct FakeCampaign {
  // As in fake_spec().
  explicit FakeCampaign(const std::string& objective = "", uint64_t seed = 1);

  // Measures the baseline, and returns what proposers are made from. Call once `workload->program` is set.
  ProposerSetup prepare();
  Stop search(Proposers proposers);
  const Proof& prove();

  Spec spec;
  FakeClock clock;
  SilentObserver observer;
  CampaignState state{Store(Header{}), spec, clock, observer};
  std::shared_ptr<FakeWorkload> workload;
  FakeExecutor executor{state, workload};
  FakeSources sources{spec};
  Campaign campaign{state, executor, sources};
  Scorer scorer{spec.search.exploration};
  const Tree& tree = state.tree();
};

}  // namespace arbor
