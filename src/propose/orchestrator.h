#pragma once

#include "propose/knobs/knob_search.h"
#include "propose/playbooks/playbook_specialist.h"
#include "propose/retry/retries.h"
#include "propose/retry/root_cause.h"
#include "propose/retry/shared_cause.h"

namespace arbor {

// Decides what to try next, by rules: it gathers offers from the playbooks, the knob model, earlier ideas and the
// Critic's diagnoses, drops those that a constraint forbids, and takes the one that scores highest.
class Orchestrator {
 public:
  // The references must outlive it. Without `specialist`, only the user's knobs are tuned.
  Orchestrator(const Spec& spec, const Baseline& baseline, const Tree& tree, const RootCauses& causes,
               const SharedCauses& shared_causes, std::optional<PlaybookSpecialist> specialist, uint64_t seed);

  // Call once, before the first choice.
  void advise(const Advice& advice);
  // Call with each new incumbent's profile, which opens and closes playbook steps.
  void consider(const Profile& profile);

  // `gap` is the share of the target that is still to be gained. Nothing when nothing is left to try.
  // `pending` is what is out on a cluster.
  std::optional<Choice> choose(const Room& room, double gap, const std::vector<const Node*>& pending = {});
  // See Retries::give_up().
  bool give_up(const Change& change, const std::string& clashing) { return m_ideas.give_up(change, clashing); }
  // Scores actions that go to specialists, on the same record.
  std::optional<Choice> choose_among(const std::vector<Proposal>& offers, double gap);

  // See KnobSearch::promise().
  [[nodiscard]] double promise() const { return m_knobs.promise(); }

 private:
  void catch_up();
  [[nodiscard]] bool is_open(const Proposal& offer, bool heeds_constraints = true) const;
  void add_cures(std::vector<Proposal>& offers) const;

  const Spec& m_spec;
  const Baseline& m_baseline;
  const Tree& m_tree;
  const RootCauses& m_causes;
  const SharedCauses& m_shared_causes;
  Advice m_advice;
  std::optional<PlaybookSpecialist> m_specialist;
  std::vector<Proposal> m_steps;
  std::map<NodeId, std::vector<Proposal>> m_cures;  // by the node that crashed
  Retries m_ideas;
  KnobSearch m_knobs;
  Scorer m_scorer;
  NodeId m_unseen = k_root;
  int m_probes = 0;
};

}  // namespace arbor
