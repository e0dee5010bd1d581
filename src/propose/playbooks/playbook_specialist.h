#pragma once

#include "propose/playbooks/step_fitter.h"
#include "propose/scorer.h"
#include "store/records.h"

namespace arbor {

// Turns the playbook steps that fit the target into proposals.
class PlaybookSpecialist {
 public:
  // `spec` and `baseline` must outlive it.
  PlaybookSpecialist(const Spec& spec, const Baseline& baseline, const std::vector<Playbook>& playbooks,
                     TargetFacts target_facts);

  // Every step that is worth trying on top of `present`, which has this profile. One brings the steps that it needs.
  std::vector<Proposal> proposals(const Profile& profile, const Settings& present);
  // The change that crashed, with each step that is known to cure such a crash, the likeliest first.
  std::vector<Proposal> cures(const Node& crashed);
  // Whether `change` preloads another library for the same job as one of `losers`, while a model could use the time.
  [[nodiscard]] bool is_like_any(const Change& change, const std::set<std::string>& losers) const;
  bool go_together(Settings present, const Settings& added);

 private:
  [[nodiscard]] const Step* find(const std::string& id) const;
  [[nodiscard]] bool fits(const Step& step, const Profile& profile) const;
  [[nodiscard]] double share_reached(const Step& step, const Profile& profile) const;
  [[nodiscard]] double expected_gain(const Step& step, const Profile& profile) const;
  bool is_in_force(const std::string& id, const Settings& settings);
  bool add(const Step& step, const Settings& present, Settings& added);

  const Spec& m_spec;
  const Baseline& m_baseline;
  StepFitter m_fitter;
  std::vector<Step> m_steps;
};

}  // namespace arbor
