#pragma once

#include "config/spec.h"
#include "store/task.h"
#include "store/tree.h"

namespace arbor {

// The balance of powers. The Critic can stop a change or bind later ones, but only with recorded evidence, and it can
// never keep one. Each error says why a claim has no effect. Nothing here has an effect itself.

struct Objection {
  std::string cheat;  // one of the kinds in prompts/tools.json
  std::string line;   // of code, that the patch adds or removes
  std::string why;
};

// The veto, as the node's reason will give it.
tl::expected<std::string, std::string> veto_from(const Objection& objection, const Change& change);

// Each node that it cites must have failed under its conditions, and no run may have been clean under them.
tl::expected<Constraint, std::string> founded(Constraint constraint, const Tree& tree, const Spec& spec);

// Without the nodes that do not exist or have no verdict.
Finding with_recorded_evidence(Finding finding, const Tree& tree);

}  // namespace arbor
