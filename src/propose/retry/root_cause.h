#pragma once

#include <set>

#include "config/spec.h"
#include "propose/scorer.h"
#include "store/tree.h"

namespace arbor {

// Traces failures to the knob values or settings behind them. It correlates all runs so far, asks for diagnostic runs
// where they do not settle it, and lifts a constraint that a clean run contradicts. A value that fails only now and
// then is blamed by its odds, and its clean runs lift nothing.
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
  [[nodiscard]] std::optional<Proposal> probe(const Tree& tree) const;

 private:
  // A crash is contradicted by any clean run; a wrong answer only by one whose answers were looked at.
  enum class Kind { crash, incorrect };

  struct Record {
    NodeId node = k_root;
    Traits traits;
    std::string sources;
    std::optional<Kind> failure;
    int clean_runs = 0;
    bool verified = false;
    bool lacked_room = false;  // out of memory: more of the same will fail too
    std::string cause, symptom;
    int probes = 0;  // made on its account
    // Of a failure, by other runs of that very version.
    bool is_flaky = false;
    bool has_recurred = false;

    [[nodiscard]] bool clears(Kind kind) const { return !failure && (verified || kind == Kind::crash); }
    [[nodiscard]] bool fails_like(const Record& other) const;
  };

  static constexpr size_t k_open_cases = 12;  // a failure is worked on while it is among so many latest records

  // The traits of `a` that `b` does not share, up to one more than `most`.
  static Strings differences(const Traits& a, const Traits& b, size_t most = SIZE_MAX);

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
  [[nodiscard]] bool is_of_flakiness(const Constraint& constraint) const;
  [[nodiscard]] std::vector<Constraint> firm_constraints() const;
  [[nodiscard]] bool is_repeatable(const Record& failure) const;
  [[nodiscard]] bool may_be_flaky(const Record& failure) const;
  void forget_one();
  void compare_with_twins(Record& record);
  void add(const Constraint& constraint);
  void learn();
  void learn_flakiness(const Record& failure);

  // In diagnostic_runs.cpp.
  struct Doubt;
  [[nodiscard]] bool is_explained(const Traits& traits, const Constraint& but_for) const;
  [[nodiscard]] const Record* failure_to_repeat() const;
  [[nodiscard]] std::optional<Traits> narrowing(const Record& failure) const;
  [[nodiscard]] std::optional<Doubt> doubt_about(const Constraint& constraint, const Tree& tree) const;
  [[nodiscard]] std::optional<Traits> elsewhere(const Constraint& constraint, const Doubt& doubt) const;

  const Spec& m_spec;
  std::deque<Record> m_records;  // the latest, and all that are cited; see forget_one()
  std::vector<Constraint> m_constraints;
  Record m_best;
  int m_recurrences = 0;
};

}  // namespace arbor
