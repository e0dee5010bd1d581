#include "campaign/summary.h"

#include "base/error.h"
#include "base/interrupt.h"
#include "campaign/proof_claims.h"
#include "exec/lock.h"

namespace arbor {
namespace {

Claims claims_of(const Proof& proof) {
  if (!proof.claims.empty() || !proof.effect) return all_six(proof.claims);
  // Release 0.1.0 proved this one alone.
  return all_six({{ClaimName::faster, proof.effect->low > 0,
                   fmt::format("{} on {}", describe(*proof.effect), count_of(proof.effect->pairs, "fresh pair"))}});
}

}  // namespace

Store read_campaign(const Project& project) {
  if (!fs::exists(project.database())) {
    throw Error(Fault::usage, "there is no campaign here yet. Start one with `arbor run{}`", project.config_option());
  }
  return Store(project.database());
}

Summary summarise(const Project& project) {
  // The lock is looked at first: a campaign that ends in between then reads as running, and never as killed.
  const auto holder = Lock::holder(project.state_folder());
  const Store store = read_campaign(project);
  Summary summary{.header = store.header(),
                  .spent = store.spent(),
                  .warnings = store.events("warning"),
                  .escalations = store.events("escalation"),
                  .bills = store.bills_by_role()};
  for (const auto& [role, bill] : summary.bills) summary.bill.add(bill);
  summary.spec = project.parse_config(summary.header.config, {});
  const std::string& code = summary.header.stop_code;
  const bool is_held = holder && holder->campaign == project.name() &&
                       !is_among(holder->command, {"doctor", "compare", "verify", "apply", "init"});
  summary.state = is_held                                                    ? "running"
                  : code.empty() || code == "interrupted" || code == "error" ? "interrupted"
                                                                             : "finished";

  if (is_held) summary.outlook = store.outlook();
  for (const Node& node : store.kept_nodes()) {
    summary.keeps = keeps_after(std::move(summary.keeps), node);
    summary.best = summary.kept[node.id] = node;
  }
  summary.nodes = store.node_count();
  summary.jobs = store.queued_nodes().size();
  if (summary.header.proof && summary.header.proof->node == summary.best.id) summary.proof = summary.header.proof;
  if (summary.proof) summary.effect = summary.proof->effect;
  if (!summary.effect && summary.best.parent && summary.best.incumbent() == k_root)
    summary.effect = summary.best.verdict->effect;
  std::vector<const Node*> keeps;
  for (const Keep& keep : summary.keeps) keeps.push_back(&summary.kept.at(keep.node));
  summary.claims = summary.proof && !keeps.empty() ? claims_of(*summary.proof) : claims_of_keeps(keeps);
  // Reading the working tree would compete with timed runs.
  summary.drift = is_interrupted() ? Drift{}
                  : is_held        ? drift_of_commits(project, summary.spec, summary.header)
                                   : drift_of(project, summary.spec, store);
  const auto last = store.node(summary.nodes - 1);
  if (last && (!last->verdict || last->ended(Reason::out_of_budget))) summary.unfinished = last;
  return summary;
}

}  // namespace arbor
