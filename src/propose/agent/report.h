#pragma once

#include "llm/model.h"
#include "store/constraint.h"

namespace arbor {

// What a task comes back with. All of it is a proposal, which code checks before it has any effect.
struct Report {
  std::optional<ModelFailure> failure;
  std::string outcome;  // in a line, for people

  std::vector<Mandate> mandates;  // the Orchestrator's plan, or the Critic's second try
  Action action;                  // a specialist's change; empty if it made none
  double advantage = 0;           // of that change, where the specialist has measured it
  std::string veto;
  bool veto_is_void = false;  // it lacked evidence, as `outcome` says
  std::vector<Finding> findings;
  std::optional<Constraint> constraint;
  bool doubts_best = false;  // the Critic suspects a kept change, and wants it run again
  std::string escalation;
  std::string script, tested;  // a new differential test, and its functions
};

}  // namespace arbor
