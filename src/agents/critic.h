#pragma once

#include "gate/gate.h"

namespace arbor {

// The Critic's judgement of single nodes, by rules. Root causes across nodes are in root_cause.h.
class Critic final : public Guardrails {
 public:
  // The arguments must outlive it.
  Critic(const Spec& spec, const Baseline& baseline) : m_spec(spec), m_baseline(baseline) {}

  // Where the benchmark times itself, the saving that it reports must also show on Arbor's clock.
  [[nodiscard]] std::optional<Failure> review(const Pairs& pairs) const override;

  // What a node's ending means, and what follows from it. Empty where the verdict says it all.
  [[nodiscard]] std::string diagnose(const Node& node) const;

 private:
  const Spec& m_spec;
  const Baseline& m_baseline;
};

}  // namespace arbor
