#include "cli/page_data.h"

#include <ctime>

#include "base/error.h"
#include "base/secrets.h"
#include "cli/json_objects.h"
#include "cli/json_parts.h"
#include "cli/kept_changes.h"
#include "exec/process.h"
#include "propose/agent/model_pool.h"

namespace arbor {
namespace {

constexpr size_t k_longest_line = 240;
constexpr size_t k_longest_diff = 200'000;
constexpr size_t k_longest_message = 40'000;
constexpr size_t k_most_pairs = 500;
constexpr size_t k_most_bottlenecks = 200;
constexpr int64_t k_most_events = 50;

// Secrets go first, as half of one would no longer be recognised.
std::string line_of(const std::string& text) {
  return excerpt(redacted(text), k_longest_line);
}

void clip(std::string& text, size_t most) {
  text = clipped(redacted(text), most);
}

void add_metric(Json& object, const char* key, const Metrics& metrics, const std::string& name) {
  if (const auto found = metrics.find(name); found != metrics.end()) object[key] = found->second;
}

// What the tree, the list and the charts need of each node. There may be very many, so empty fields are left out.
Json row_of(const Node& node, const std::string& metric) {
  Json row = Json::object();
  row.get_ref<Json::object_t&>().reserve(24);  // growing would copy the fields
  row["id"] = node.id;
  row["parent"] = or_null(node.parent);
  row["title"] = line_of(node.action.title);
  row["category"] = node.action.category;
  if (node.rival) row["incumbent"] = *node.rival;
  if (!node.action.kernel.empty()) row["kernel"] = node.action.kernel;
  if (!node.verdict) return row;

  const Verdict& verdict = *node.verdict;
  row["outcome"] = name_of(verdict.outcome());
  row["reason_code"] = name_of(verdict.reason);
  row["runs"] = node.runs;
  row["ended_at"] = node.ended_at;
  if (verdict.effect) add_effect(row, verdict.effect);
  add_metric(row, "value", verdict.metrics, metric);
  add_metric(row, "incumbent_value", verdict.incumbent_metrics, metric);
  if (!node.score || node.was_cut_short()) row["unbudgeted"] = true;
  if (node.ended(Reason::withdrawn) && node.action.change.empty()) row["withdraws"] = node.action.sources.at(0);
  return row;
}

Json objective_of(const Summary& summary) {
  const Objective& objective = summary.spec.objective;
  const Baseline& baseline = summary.header.baseline;
  Json object{{"metric", objective.metric},
              {"goal", objective.goal == Goal::min ? "min" : "max"},
              {"target", or_null(objective.target)},
              {"is_difference", baseline.is_difference},
              {"broken_limits", baseline.broken_limits}};
  add_metric(object, "original", baseline.metrics, objective.metric);
  return object;
}

Json budget_of(const Summary& summary) {
  const BudgetSpec& budget = summary.spec.budget;
  // A short --time binds only the run that it was given to, so a campaign well past it was resumed without it.
  const double given = summary.header.given_seconds;
  const bool binds = given > 0 && summary.spent.seconds < 1.05 * given;
  return {{"seconds", binds ? given : std::max(given, configured_seconds(budget, summary.header.baseline))},
          {"runs", or_null(budget.runs)},
          {"candidates", or_null(budget.candidates)},
          {"cost", or_null(budget.cost)}};
}

Json kept_objects(const Summary& summary) {
  Json kept = Json::array();
  for (const KeptChange& change : kept_changes(summary, k_longest_diff)) {
    kept.push_back({{"node", change.node},
                    {"title", change.title},
                    {"settings", change.settings},
                    {"diff", change.diff},
                    {"lines_left_out", change.lines_left_out}});
  }
  return kept;
}

// The original's, and that of the latest best version that has one.
Json profiles_of(const Summary& summary, const Store& store) {
  Json profiles = Json::array();
  const auto add = [&](NodeId node) {
    auto profile = store.profile(node);
    if (!profile || profile->bottlenecks.empty()) return false;
    std::erase_if(profile->bottlenecks, [](const Bottleneck& function) { return function.share == 0; });
    profile->bottlenecks.resize(std::min(profile->bottlenecks.size(), k_most_bottlenecks));
    profiles.push_back(profile_object(*profile));
    profiles.back()["node"] = node;
    return true;
  };
  add(k_root);
  for (auto kept = summary.kept.rbegin(); kept != summary.kept.rend() && kept->first != k_root; ++kept) {
    if (add(kept->first)) break;
  }
  return profiles;
}

std::string title_of(const Request& request) {
  if (request.finding) return "A finding: " + request.finding->text;
  if (!request.order) return request.title;
  static const std::map<Order::Kind, std::string> orders{{Order::Kind::hint, "Take a hint"},
                                                         {Order::Kind::forget_hints, "Forget the hints"},
                                                         {Order::Kind::avoid, "Add a constraint"},
                                                         {Order::Kind::lift, "Lift a constraint"},
                                                         {Order::Kind::pause, "Pause"},
                                                         {Order::Kind::resume, "Resume"},
                                                         {Order::Kind::stop, "Stop, with the closing proof"}};
  return orders.at(request.order->kind) + (request.order->text.empty() ? "" : ": " + request.order->text);
}

Json queue_of(const Summary& summary, const Store& store) {
  Json tasks = Json::array();
  Json queued_nodes = Json::array();
  Json requests = Json::array();
  Json prospects = Json::array();
  // A task is closed only in the step after its node's verdict, which a pause or a kill may hold up.
  const auto last = store.node(summary.nodes - 1);
  const TaskId done = last && last->verdict && !last->was_cut_short() ? last->action.task : 0;
  for (const Task& task : store.open_tasks()) {
    if (task.id != done) tasks.push_back(task_object(task, store.bill_of_task(task.id)));
  }
  for (const QueuedNode& evaluation : store.queued_nodes())
    queued_nodes.push_back({{"title", line_of(evaluation.node.action.title)}, {"attempt", evaluation.attempt}});
  for (const auto& [ticket, request] : store.inbox().requests())
    requests.push_back({{"title", line_of(title_of(request))}});
  for (const Prospect& prospect : summary.outlook.prospects) {
    prospects.push_back(
        {{"title", line_of(prospect.title)}, {"category", prospect.category}, {"score", score_object(prospect.score)}});
  }
  return {{"tasks", tasks}, {"evaluations", queued_nodes}, {"requests", requests}, {"prospects", prospects}};
}

}  // namespace

PageData::PageData(const Project& project)
    : m_project(project), m_summary(summarise(project)), m_store(read_campaign(project)) {
  // A report is made to be passed on, and a key may have been stored by a command that did not know it as one.
  guard_keys(m_summary.spec.team, host_environment());
}

const std::map<NodeId, Bill>& PageData::bills() {
  if (!m_bills) m_bills = m_store.bills_by_node();
  return *m_bills;
}

NodeId PageData::first_unseen(const Seen& seen) const {
  return seen.campaign == m_summary.header.id && seen.nodes <= m_summary.nodes ? seen.nodes : k_root;
}

std::vector<Node> PageData::unseen_nodes(const Seen& seen) const {
  NodeId next = first_unseen(seen);
  std::vector<Node> nodes = m_store.nodes_from(next);
  for (const Node& node : nodes) {
    const bool is_attached = node.parent ? *node.parent >= k_root && *node.parent < node.id : node.id == k_root;
    if (node.id != next || !is_attached) {
      throw Error(Fault::machine, "{} is damaged at node {}. `arbor run --fresh` sets it aside and starts again",
                  m_project.database().string(), next);
    }
    ++next;
  }
  return nodes;
}

Json PageData::state(const Seen& seen, const std::vector<Node>& nodes) {
  Json state = Json::object();
  state.get_ref<Json::object_t&>().reserve(24);
  state["campaign"] = m_summary.header.id;
  state["repository"] = m_project.repository().root().filename().string();
  state["config"] = m_project.config_option();
  state["base"] = m_summary.header.base.substr(0, 10);
  state["version"] = ARBOR_VERSION;
  state["at"] = std::time(nullptr);
  state["status"] = summary_object(m_summary);
  state["tried_seconds"] = m_summary.spent.tried_seconds;
  state["has_proof"] = m_summary.proof.has_value();
  state["main_metrics"] = worth_showing(m_summary.proof.value_or(Proof{}).after, m_summary.spec);
  state["objective"] = objective_of(m_summary);
  state["budget"] = budget_of(m_summary);
  state["cost"] = bill_json(m_summary.bill);
  state["usage"] = m_summary.keeps.empty() ? Strings() : usage_lines(m_summary);
  state["kept"] = kept_objects(m_summary);
  state["profiles"] = profiles_of(m_summary, m_store);
  state["queue"] = queue_of(m_summary, m_store);
  for (const char* list : {"constraints", "findings", "events", "nodes"}) state[list] = Json::array();
  for (const Constraint& constraint : m_store.constraints())
    state["constraints"].push_back(constraint_json(constraint));
  for (const Finding& finding : m_store.latest_findings(k_most_events))
    state["findings"].push_back(finding_object(finding));
  for (const Event& event : m_store.latest_events(k_most_events))
    state["events"].push_back({{"at", event.at}, {"kind", event.kind}, {"text", event.text}});

  state["from"] = first_unseen(seen);
  Json& rows = state["nodes"];
  for (const Node& node : nodes) rows.push_back(row_of(node, m_summary.spec.objective.metric));
  // A node is charged when it ends, and again when the Critic has explained it.
  if (seen.requests != m_summary.bill.requests || (!nodes.empty() && nodes[0].verdict)) {
    Json& list = state["bills"] = Json::array();
    for (const auto& [node, bill] : bills())
      list.push_back({node, bill.known_dollars, bill.usage.prompt() + bill.usage.output});
  }
  return state;
}

Json PageData::details(const Node& node) {
  NodeDetails details = details_of(node, m_store, m_summary, bills());
  const size_t pairs = details.pairs.size();
  clip(details.diff, k_longest_diff);
  details.pairs.resize(std::min(pairs, k_most_pairs));
  for (Pair& pair : details.pairs) {
    for (Sample* sample : {&pair.incumbent, &pair.candidate})
      std::erase_if(sample->metrics, [&](const auto& metric) { return metric.first != details.metric; });
  }
  Json object = node_object(details, m_summary.spec);
  object["metric"] = details.metric;
  object["shown_claims"] = Json::array();
  for (const Claim& claim : claims_worth_showing(node)) object["shown_claims"].push_back(name_of(claim.name));
  object["pairs_taken"] = pairs;
  object["changed_knobs"] = node.action.change.knobs;
  object["changed_settings"] = Json::array();
  for (const auto& [group, setting] : node.action.change.settings) object["changed_settings"].push_back(setting.id);
  return object;
}

Json PageData::transcript(TaskId id) const {
  const auto task = m_store.task(id);
  if (!task) return {};
  Json object = task_object(*task, m_store.bill_of_task(id));
  Json& messages = object["messages"] = Json::array();
  for (Message& message : m_store.messages(id)) {
    clip(message.text, k_longest_message);
    for (ToolCall& call : message.calls) clip(call.arguments, k_longest_message);
    for (ToolResult& result : message.results) clip(result.text, k_longest_message);
    messages.push_back(message_object(message));
  }
  return object;
}

}  // namespace arbor
