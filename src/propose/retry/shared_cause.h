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
    std::map<NodeId, std::set<std::string>> retried;  // without which traits
    std::string culprit;
  };

  [[nodiscard]] Traits traits_at(NodeId node) const;
  [[nodiscard]] Strings suspects(const Case& found) const;
  [[nodiscard]] Action without(NodeId crash, const std::string& trait) const;
  [[nodiscard]] bool retries_without(const Node& retry, NodeId crash, const std::string& trait) const;

  const Spec& m_spec;
  const Tree& m_tree;
  std::map<std::string, Case> m_cases;                    // by what the crash looks like
  std::set<std::pair<std::string, std::string>> m_clean;  // traits that some clean run had
};

}  // namespace arbor
