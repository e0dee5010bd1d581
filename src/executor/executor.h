#pragma once

#include "exec/hardware.h"
#include "executor/evaluator.h"
#include "state/campaign_state.h"

namespace arbor {

// A node that has been evaluated, with what that took, and is still to be committed.
struct Result {
  Node node;
  Evaluation evaluation;
  // Call inside the transaction that stores the node, with its id; or that submits it again, with none.
  std::function<void(std::optional<NodeId>)> on_commit = [](std::optional<NodeId> /*id*/) {};
};

// Where and when evaluations run. The search's candidates go through its queue; all else asks its evaluator.
class Executor {
 public:
  // `state` must outlive it. `folder` is the campaign's.
  Executor(CampaignState& state, fs::path folder) : m_state(state), m_folder(std::move(folder)) {}
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  // The campaign's own, or that of one of the program's kernels.
  Evaluator& evaluator(const std::string& kernel = "");
  // Makes the kernel's next evaluator start from nothing.
  void discard_builds_of(const std::string& kernel);
  // Called each time that an evaluator is asked for, so that nothing of Arbor's competes with a timed run.
  std::function<void()> before_running = [] {};
  // Past the queue. The node is stored without a verdict first, and its pairs as they come, so a kill loses none.
  Result evaluate_now(Node node);

  // How many candidates may be under way at once.
  [[nodiscard]] virtual int64_t capacity() const = 0;
  [[nodiscard]] bool has_room() const { return std::ssize(pending()) < capacity(); }
  // `node` has its parent and its candidate, and no id yet.
  virtual void submit(const Node& node) = 0;
  // Nothing if none has finished.
  virtual std::optional<Result> next_result() = 0;
  [[nodiscard]] virtual std::vector<const Node*> pending() const = 0;
  [[nodiscard]] virtual Backlog backlog() const { return {}; }
  // Called when there is nothing else to do. Lets a moment pass; false if nothing is under way.
  virtual bool wait() { return false; }

  // Around a search: takes up the queue that an earlier process stored, and stops what is under way.
  virtual void resume() {}
  virtual void cancel() {}
  // Where the runs happen, for a reader.
  [[nodiscard]] virtual std::string machine() const { return describe(this_machine()); }
  // For `doctor`: throws an Error if it cannot take work. Returns what a successful build will have shown, if anything.
  virtual std::optional<std::string> self_test() { return std::nullopt; }

 protected:
  virtual std::unique_ptr<Evaluator> make_evaluator(const std::string& kernel) = 0;
  [[nodiscard]] EvalRequest request_for(const Node& node) const;

  CampaignState& m_state;
  fs::path m_folder;

 private:
  [[nodiscard]] Pairs pairs_paid_for(const Node& node) const;

  std::map<std::string, std::unique_ptr<Evaluator>> m_evaluators;
};

// It is one run, and no comparison.
inline bool is_screen(Depth depth) {
  return depth == Depth::screen || depth == Depth::verified_screen;
}

}  // namespace arbor
