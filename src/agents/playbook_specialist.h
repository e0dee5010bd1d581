#pragma once

#include <functional>
#include <set>

#include "knowledge/playbook.h"
#include "search/scorer.h"
#include "spec/spec.h"
#include "tree/records.h"

namespace arbor {

// What a playbook step may ask about the target and the machine.
struct Surroundings {
  std::set<std::string> toolchains;
  bool is_unoptimised = false;  // the build compiles at -O0
  int cores = 1;
  std::function<bool(const std::string& command)> probe;
  std::function<std::string(const std::string& name)> find_library;  // its path; empty if it is not installed
  std::function<void(const std::string& text)> note;
};

// Turns the playbook steps that fit the target into offers.
class PlaybookSpecialist {
 public:
  // `spec` and `baseline` must outlive it.
  PlaybookSpecialist(const Spec& spec, const Baseline& baseline, const std::vector<Playbook>& playbooks,
                     Surroundings surroundings);

  // Every step that is worth trying on a version with this profile. The cost is left to the caller.
  std::vector<Offer> offers(const Profile& profile);

 private:
  [[nodiscard]] bool fits(const Step& step, const Profile& profile) const;
  [[nodiscard]] double expected_gain(const Step& step, const Profile& profile) const;
  std::optional<Setting> resolve(const Step& step);

  const Spec& m_spec;
  const Baseline& m_baseline;
  Surroundings m_surroundings;
  std::vector<Step> m_steps;
  std::map<std::string, std::optional<Setting>> m_resolved;
};

}  // namespace arbor
