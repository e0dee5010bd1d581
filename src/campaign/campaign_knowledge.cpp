#include "campaign/campaign_knowledge.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "exec/hardware.h"
#include "knowledge/anonymous.h"
#include "propose/agent/balance.h"

namespace arbor {

namespace {

std::set<std::string> marks_of(const Project& project) {
  const Strings marks = project.repository().marks();
  return {marks.begin(), marks.end()};
}

}  // namespace

KnownCampaign known_as(const Project& project, const Spec& spec, const Store& store,
                       const std::set<std::string>& toolchains) {
  KnownCampaign known{store.header().id, fingerprint_of(project.repository().root().filename(), spec, toolchains,
                                                        store.profile(k_root).value_or(Profile{}), this_machine())};
  known.fingerprint.repository = marks_of(project);
  return known;
}

void claim_lessons(const KnowledgeBase& knowledge, const Project& project) {
  const auto is_unclaimed = [](const KnownCampaign& campaign) { return campaign.fingerprint.repository.empty(); };
  if (std::ranges::none_of(knowledge.campaigns(INT32_MAX), is_unclaimed)) return;
  const std::set<std::string> marks = marks_of(project);
  std::error_code absent;
  for (const auto& folder : fs::directory_iterator(project.state_folder() / "campaigns", absent)) {
    for (const auto& file : fs::directory_iterator(folder, absent)) {
      try {
        if (file.path().extension() == ".db") knowledge.attribute(Store(file).header().id, marks);
      } catch (const Error&) {  // one that was set aside may be damaged
      }
    }
  }
}

std::vector<Lesson> lessons_with(const std::string& words, const Project& project) {
  const KnowledgeBase knowledge(KnowledgeBase::usual_path());
  claim_lessons(knowledge, project);
  return as_told_to({.repository = marks_of(project)}, knowledge.search(words, 30));
}

void CampaignKnowledge::guarded(const std::function<void()>& work) {
  if (m_has_failed || !m_spec.search.knowledge) return;
  try {
    work();
  } catch (const Error& error) {
    m_has_failed = true;
    m_state.observer().on_warning(fmt::format("going on without the knowledge base: {}", error.what()));
  }
}

void CampaignKnowledge::enrol(const std::set<std::string>& toolchains) {
  m_self = known_as(m_project, m_spec, m_state.store(), toolchains);
  guarded([&] {
    if (!m_knowledge) {
      m_knowledge = std::make_shared<KnowledgeBase>(KnowledgeBase::usual_path());
      claim_lessons(*m_knowledge, m_project);
    }
    m_unrecorded = m_knowledge->enrol(m_self);
  });
}

Recollection CampaignKnowledge::recall() {
  Recollection recollection;
  guarded([&] { recollection = arbor::recall(*m_knowledge, m_self); });
  m_used = std::exchange(recollection.lessons, as_told_to(m_self.fingerprint, recollection.lessons));
  if (m_used.empty()) return recollection;
  m_state.observer().on_note(fmt::format("Starting from {} of similar campaigns, such as {}",
                                         count_of(static_cast<int64_t>(m_used.size()), "lesson"), m_used[0].source));
  for (const Lesson& lesson : m_used) {
    const auto& avoided = recollection.advice.crashes;
    if (std::ranges::find(avoided, fmt::format("lesson {}", lesson.id), &Constraint::cause) != avoided.end())
      m_state.observer().on_note(
          fmt::format("Lesson {0}: {1} (`arbor kb forget {0}` lets it be tried)", lesson.id, lesson.text));
  }
  return recollection;
}

void CampaignKnowledge::catch_up(bool distils) {
  if (!m_knowledge) return;
  guarded([&] {
    const Tree& tree = m_state.tree();
    distils = std::exchange(m_constraints, tree.constraints().size()) != tree.constraints().size() || distils;
    for (; m_unrecorded < tree.next_id() && tree.at(m_unrecorded).verdict; ++m_unrecorded) {
      m_knowledge->record(m_self.id, trial_of(tree.at(m_unrecorded), tree, m_spec, m_state.header().baseline));
      distils = distils || tree.at(m_unrecorded).ended(Outcome::kept);
    }
    if (!distils) return;
    std::vector<Finding> findings = m_state.store().latest_findings(100);
    for (Finding& finding : findings) finding = with_recorded_evidence(finding, tree);
    m_knowledge->teach(m_self.id, distil(tree, m_spec, findings));
    for (const Lesson& lesson : m_used) {
      if (const auto check = check_of(lesson, tree, m_spec)) m_knowledge->mark(lesson, m_self.id, *check);
    }
  });
}

std::function<std::vector<Lesson>(const std::string&)> CampaignKnowledge::finder() const {
  return [knowledge = m_has_failed ? nullptr : m_knowledge, reader = m_self.fingerprint](const std::string& words) {
    try {
      return knowledge ? as_told_to(reader, knowledge->search(words, 5)) : std::vector<Lesson>();
    } catch (const Error&) {
      return std::vector<Lesson>();
    }
  };
}

}  // namespace arbor
