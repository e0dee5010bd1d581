#pragma once

#include "store/task.h"
#include "store/tree.h"

namespace arbor {

// The tree in words, for a model. Each text has a bounded number of lines, however large the tree.

// "#7 kept +12.0% [+10.1%, +14.2%]: Unroll the loop (better: shown by 11 pairs)".
std::string outcome_line(const Node& node);

// The keeps, each category's record, and the latest attempts.
std::string history_text(const Tree& tree);
// The latest attempts on one hot spot; with no `target`, on anything in the sources.
std::string attempts_text(const Tree& tree, const std::string& target);
// What binds the next change: constraints, and findings that cite evidence. Then the findings that do not.
std::string constraints_text(const Tree& tree, const std::vector<Finding>& findings);

}  // namespace arbor
