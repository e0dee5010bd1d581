#pragma once

#include <set>

#include "config/spec.h"
#include "propose/scorer.h"
#include "store/task.h"
#include "store/tree.h"

namespace arbor {

// When different patches crash alike, the fault may be in a setting that they share. This has the first tried again
// without each such setting; if the crash goes, that is the cause, and the other patches get the same second chance.
class SharedCauses {
 public:
  struct Cause {
    Constraint constraint;
    Finding finding;
  };

  // The references must outlive it.
  SharedCauses(const Spec& spec, const Tree& tree) : m_spec(spec), m_tree(tree) {}

  // Takes each finished node once, in order. Returns the cause that it has just confirmed, if any.
  std::optional<Cause> tell(const Node& node);
  [[nodiscard]] std::optional<Proposal> retry() const;

 private:
  struct Case {
    std::vector<NodeId> crashes;
    std::optional<Condition> culprit;
  };
  struct Retry {
    std::string look;
    Condition without;
    Action action;
  };

  [[nodiscard]] bool has(NodeId node, const Condition& trait) const;
  void add_crash(Case& found, const Node& node);
  void plan_retry(NodeId crash, const Condition& without);

  const Spec& m_spec;
  const Tree& m_tree;
  std::map<std::string, Case> m_cases;                    // by what the crash looks like
  std::vector<Retry> m_retries;                           // that are still to run
  std::set<std::pair<std::string, std::string>> m_clean;  // traits that some clean run had
};

}  // namespace arbor
