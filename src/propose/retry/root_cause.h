#pragma once

#include <deque>
#include <set>

#include "config/spec.h"
#include "propose/scorer.h"
#include "store/tree.h"

namespace arbor {

// Traces failures to the knob values or settings behind them. A value is blamed in one of two ways: a clean run differs
// from the failure in that value alone, or the failures share it more often than chance explains. Where neither
// settles it, probe() asks for a diagnostic run.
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
  using Conditions = std::vector<Condition>;

  // How one version ran.
  struct Trial {
    NodeId node = k_root;
    Traits traits;
    std::string sources;
    std::optional<Reason> failure;
    std::string cause;
    int runs = 1;
    bool verified = false;
    bool is_brief = false;      // it had only a short load
    int probes = 0;             // made on its account
    bool is_flaky = false;      // this very version has also run cleanly
    bool has_recurred = false;  // this very version has failed twice

    // Any clean run under as much load contradicts a crash. Only one whose answers were looked at contradicts a wrong
    // answer.
    [[nodiscard]] bool clears(const Trial& failed) const {
      return !failure && (!is_brief || failed.is_brief) && (verified || !is_incorrect(*failed.failure));
    }
    [[nodiscard]] bool meets(const Conditions& conditions) const;
    // The names of its traits that `other` does not share, up to one more than `most`.
    [[nodiscard]] Strings differences(const Trial& other, size_t most = SIZE_MAX) const;
  };

  [[nodiscard]] Trial trial_for(const Node& node) const;
  [[nodiscard]] const Trial& trial_of(NodeId node) const;
  [[nodiscard]] std::vector<const Trial*> recent_failures() const;  // the latest first
  [[nodiscard]] bool is_cited(NodeId node) const;
  [[nodiscard]] bool is_cleared(const Conditions& conditions, const Trial& failure) const;
  [[nodiscard]] static bool is_firm(const Constraint& constraint);
  [[nodiscard]] bool is_intermittent(const Constraint& constraint) const;
  [[nodiscard]] bool is_repeatable(const Trial& failure) const;
  [[nodiscard]] bool may_be_flaky(const Trial& failure) const;
  [[nodiscard]] Conditions needed_for(const Trial& failure) const;
  [[nodiscard]] Constraint widened(Conditions conditions, const Trial& failure) const;
  [[nodiscard]] std::optional<Constraint> by_difference(const Trial& failure) const;
  [[nodiscard]] std::optional<Constraint> by_odds(const Trial& failure) const;
  void add(const Constraint& constraint);
  void learn(const Trial& latest);

  // In diagnostic_runs.cpp.
  [[nodiscard]] bool needs_repeating(const Trial& failure) const;
  [[nodiscard]] std::optional<Traits> bisected(const Trial& failure) const;
  [[nodiscard]] std::optional<Proposal> retest(const Constraint& constraint, const Tree& tree) const;
  [[nodiscard]] std::optional<Proposal> diagnostic_run(const Trial& failure, const Traits& traits,
                                                       const Tree& tree) const;

  const Spec& m_spec;
  std::deque<Trial> m_trials;  // by node: the original, the latest, and all that are cited
  std::vector<Constraint> m_constraints;
  Trial m_best;
};

}  // namespace arbor
