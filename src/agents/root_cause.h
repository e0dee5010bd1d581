#pragma once

#include <set>

#include "search/scorer.h"
#include "spec/spec.h"
#include "tree/tree.h"

namespace arbor {

// Traces failures to the knob values or settings behind them. It correlates all runs so far, asks for diagnostic runs
// where they do not settle it, and lifts a constraint that a clean run contradicts.
class RootCauses {
 public:
  // `spec` must outlive it. `constraints` are those already known, of which the user's are not its concern.
  RootCauses(const Spec& spec, std::vector<Constraint> constraints);

  // Takes each finished node once, in order. With `should_learn`, it may change the constraints.
  void tell(const Node& node, bool should_learn);
  // On a resume, in place of tell() for the nodes so far. `pardoned` is all that lift() has returned.
  void recall(const Tree& tree, const std::set<NodeId>& pardoned);

  [[nodiscard]] const std::vector<Constraint>& constraints() const { return m_constraints; }
  // Takes a constraint from elsewhere, which founded() has passed. A clean run lifts it like any other.
  void adopt(const Constraint& constraint, const Tree& tree);
  // Drops the constraint and the failures behind it, so that only new ones can bring it back. Returns those nodes.
  std::set<NodeId> lift(const Constraint& constraint);
  [[nodiscard]] bool explains(const Node& node) const;

  // A diagnostic run, if one would settle something.
  [[nodiscard]] std::optional<Offer> probe(const Tree& tree) const;

 private:
  // A crash is contradicted by any clean run; a wrong answer only by one whose answers were looked at.
  enum class Kind { crash, incorrect };

  struct Record {
    NodeId node = k_root;
    Traits traits;
    std::optional<Kind> failure;
    bool verified = false;
    bool lacked_room = false;  // out of memory: more of the same will fail too
    std::string cause;
    int probes = 0;  // made on its account

    [[nodiscard]] bool clears(Kind kind) const { return !failure && (verified || kind == Kind::crash); }
  };

  [[nodiscard]] const Record& record_of(NodeId node) const;
  [[nodiscard]] Record record_for(const Node& node) const;
  [[nodiscard]] bool is_cited(NodeId node) const;
  [[nodiscard]] bool is_explained(const Record& failure) const;
  [[nodiscard]] bool is_cleared(const std::vector<Condition>& conditions, Kind kind) const;
  [[nodiscard]] Condition widened(const Record& failure, const std::string& name,
                                  const std::vector<Condition>& others) const;
  [[nodiscard]] std::optional<Constraint> constraint_from(const Record& failure, const Strings& names) const;
  [[nodiscard]] std::set<std::string> needed_for(const Record& failure) const;
  [[nodiscard]] std::optional<Constraint> by_difference(const Record& failure) const;
  [[nodiscard]] std::optional<Constraint> by_correlation(const Record& failure) const;
  void forget_one();
  void learn();

  [[nodiscard]] std::optional<Traits> narrowing(const Record& failure) const;
  [[nodiscard]] bool is_shared_by_evidence(const Knob& knob, const Constraint& constraint) const;
  [[nodiscard]] std::optional<Traits> elsewhere(const Constraint& constraint) const;

  const Spec& m_spec;
  std::deque<Record> m_records;  // the latest, and all that are cited; see forget_one()
  std::vector<Constraint> m_constraints;
};

}  // namespace arbor
