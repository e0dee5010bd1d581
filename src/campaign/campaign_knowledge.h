#pragma once

#include "campaign/project.h"
#include "knowledge/recall.h"
#include "state/campaign_state.h"

namespace arbor {

// One campaign's use of the knowledge base. That is never needed, so a failure of it is a warning, and no more.
class CampaignKnowledge {
 public:
  // The references must outlive it.
  CampaignKnowledge(const Project& project, const Spec& spec, CampaignState& state)
      : m_project(project), m_spec(spec), m_state(state) {}

  // Call once the baseline is measured. It may be called again, once the original has a profile.
  void enrol(const std::set<std::string>& toolchains);
  // What similar campaigns have taught.
  Recollection recall();
  // Records the outcomes that are new. With `distils`, or after a keep or a new constraint, also the lessons.
  void catch_up(bool distils);
  // Any thread may call what this returns.
  [[nodiscard]] std::function<std::vector<Lesson>(const std::string&)> finder() const;

 private:
  void guarded(const std::function<void()>& work);

  const Project& m_project;
  const Spec& m_spec;
  CampaignState& m_state;
  std::shared_ptr<const KnowledgeBase> m_knowledge;
  bool m_has_failed = false;
  KnownCampaign m_self;
  std::vector<Lesson> m_used;
  NodeId m_unrecorded = k_root;
  size_t m_constraints = 0;
};

// A campaign that is stored without its repository's marks is this repository's if its file is here.
void claim_lessons(const KnowledgeBase& knowledge, const Project& project);
// Searches the knowledge base for an agent that works on `project`.
std::vector<Lesson> lessons_with(const std::string& words, const Project& project);

// How the knowledge base knows the campaign in `store`.
KnownCampaign known_as(const Project& project, const Spec& spec, const Store& store,
                       const std::set<std::string>& toolchains);

}  // namespace arbor
