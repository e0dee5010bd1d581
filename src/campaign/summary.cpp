#include "campaign/summary.h"

#include "base/error.h"
#include "exec/lock.h"

namespace arbor {

Store read_campaign(const Project& project) {
  if (!fs::exists(project.database())) {
    throw Error(Fault::usage, "there is no campaign here yet. Start one with `arbor run`{}",
                project.name() == "best" ? "" : " and the same --config");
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
  const bool is_held = holder && holder->campaign == project.name() && holder->command != "doctor";
  summary.state = is_held                                                    ? "running"
                  : code.empty() || code == "interrupted" || code == "error" ? "interrupted"
                                                                             : "finished";

  if (is_held) summary.outlook = store.outlook();
  for (const Node& node : store.kept_nodes()) {
    summary.keeps = keeps_after(std::move(summary.keeps), node);
    summary.best = summary.kept[node.id] = node;
  }
  summary.nodes = store.node_count();
  summary.jobs = store.evaluations().size();
  if (summary.header.proof && summary.header.proof->node == summary.best.id) summary.proof = summary.header.proof;
  if (summary.proof) summary.effect = summary.proof->effect;
  if (!summary.effect && summary.best.parent && summary.best.incumbent() == k_root)
    summary.effect = summary.best.verdict->effect;
  const auto last = store.node(summary.nodes - 1);
  if (last && (!last->verdict || last->ended(Reason::out_of_budget))) summary.unfinished = last;
  return summary;
}

}  // namespace arbor
