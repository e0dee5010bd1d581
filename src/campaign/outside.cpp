#include "campaign/outside.h"

#include "base/error.h"
#include "campaign/campaign_knowledge.h"
#include "campaign/commands.h"
#include "campaign/configuration.h"
#include "campaign/summary.h"
#include "knowledge/anonymous.h"
#include "propose/agent/assignments.h"
#include "propose/agent/planner.h"

namespace arbor {

OutsideBrief next_brief(const Project& project, Observer& observer) {
  const Configuration configuration(project);
  const Spec& spec = configuration.spec;
  const bool is_busy = Lock::holder(project.state_folder()).has_value();
  const Profile taken = is_busy ? Profile{} : profile_best(project, observer);
  const Store store = read_campaign(project);
  const Tree tree = store.tree();
  if (tree.nodes().empty()) throw Error(Fault::usage, "the campaign is still measuring its baseline. Ask again later");
  const Skills skills = skills_for(spec, observer);
  BriefContext context = brief_context_of(project.repository(), spec, store.header(), tree, skills);
  context.first_profile = store.profile(k_root).value_or(Profile{});
  context.look_at(store.profile(tree.best().id).value_or(taken));
  catch_up(context, store);
  try {
    if (spec.search.knowledge) {
      const KnowledgeBase knowledge(KnowledgeBase::usual_path());
      claim_lessons(knowledge, project);
      const KnownCampaign self = known_as(project, spec, store, {});
      context.lessons = as_told_to(self.fingerprint, recall(knowledge, self).lessons);
    }
  } catch (const Error& error) {
    observer.on_warning(fmt::format("going on without the knowledge base: {}", error.what()));
  }
  const Mandate mandate = plan_by_rules(context, 1).at(0);
  return {mandate, replace_all(outside_brief("mcp-brief", context, mandate), "{branch}", project.branch())};
}

void record_finding(const Project& project, const Finding& finding) {
  const Store store = read_campaign(project);
  for (const NodeId id : finding.evidence) {
    if (const auto node = store.node(id); !node || !node->verdict)
      throw Error(Fault::usage, "there is no finished node {}. Cite only nodes of the tree", id);
  }
  if (const auto lock = Lock::take(project.state_folder(), project.name(), "mcp")) return store.save(finding);
  std::ignore = store.inbox().post({.finding = finding});
}

}  // namespace arbor
