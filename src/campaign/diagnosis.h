#pragma once

#include "evaluate/evaluate.h"
#include "store/tree.h"

namespace arbor {

// The Critic's judgement of single nodes, by rules. Root causes across nodes are in root_cause.h.
class Critic {
 public:
  // `spec` must outlive it.
  explicit Critic(const Spec& spec) : m_spec(spec) {}

  // What a node's ending means, and what follows from it. Empty where the verdict says it all.
  [[nodiscard]] std::string diagnose(const Node& node) const;
  // The same for a kernel that won `advantage` on its micro-benchmark, and was not kept. `share` is its part of the
  // run.
  [[nodiscard]] std::string diagnose_lost_kernel(const Node& node, double advantage, std::optional<double> share) const;

 private:
  const Spec& m_spec;
};

// Of a subtree's leader over the subtree's start.
double micro_advantage(const Node& leader, const Tree& tree);
}  // namespace arbor
