#include "cli/json_views.h"

#include "cli/json_objects.h"
#include "cli/json_parts.h"

namespace arbor {
namespace {

void add_verdict(Json& object, const Node& node) {
  const auto& verdict = node.verdict;
  object["outcome"] = verdict ? Json(name_of(verdict->outcome())) : Json();
  object["reason"] = verdict ? Json(verdict->explanation()) : Json();
  object["reason_code"] = verdict ? Json(name_of(verdict->reason)) : Json();
  add_effect(object, verdict ? verdict->effect : std::nullopt);
  object["runs"] = node.runs;
}

Json frontier_of(const Frontier& frontier) {
  Json points = Json::array();
  for (const OperatingPoint& point : frontier) {
    points.push_back({{"concurrency", point.concurrency},
                      {"before", point.before},
                      {"after", point.after},
                      {"loss", or_null(point.loss)}});
    add_effect(points.back(), point.effect);
  }
  return points;
}

Json roofline_json(const std::optional<Roofline>& roofline) {
  if (!roofline) return {};
  return {{"bound", replace_all(name_of(roofline->bound), "-bound", "")},
          {"share", roofline->share},
          {"source", roofline->source},
          {"details", roofline->details}};
}

Json lineage_json(const std::optional<Lineage>& lineage) {
  if (!lineage) return {};
  return {{"root", lineage->root},
          {"number", lineage->number},
          {"move", name_of(lineage->move)},
          {"mate", or_null(lineage->mate)},
          {"memory", name_of(lineage->memory)},
          {"trajectory", lineage->trajectory},
          {"siblings", lineage->siblings},
          {"value", lineage->value},
          {"bonus", lineage->bonus}};
}

void add_findings(Json& object, const Node& node, const UnitNames& units) {
  const Verdict verdict = node.verdict.value_or(Verdict{});
  object["claims"] = claims_json(verdict.claims);
  object["diagnosis"] = node.diagnosis;
  object["notes"] = verdict.notes;
  object["metrics"] = verdict.metrics;
  object["incumbent_metrics"] = verdict.incumbent_metrics;
  object["units"] = units;
  object["log"] = verdict.log;
  object["frontier"] = frontier_of(verdict.frontier);
  object["roofline"] = roofline_json(verdict.roofline);
}

Json outline(const Node& node) {
  Json object{{"id", node.id},
              {"parent", or_null(node.parent)},
              {"title", node.action.title},
              {"category", node.action.category},
              {"incumbent", node.parent ? Json(node.incumbent()) : Json()},
              {"kernel", or_null(node.action.kernel)},
              {"expansion", lineage_json(node.action.lineage)}};
  add_verdict(object, node);
  return object;
}

Json knobs_of(const Candidate& candidate, const Spec& spec) {
  Json knobs = Json::object();
  for (const auto& [name, value] : spec.all_knobs(candidate.knobs)) {
    knobs[name] = spec.find_knob(name)->type_of(value) == ValueType::text ? Json(value) : Json::parse(value);
  }
  return knobs;
}

Json settings_of(const Settings& settings) {
  Json list = Json::array();
  for (const auto& [group, setting] : settings) {
    list.push_back({{"id", setting.id},
                    {"title", setting.title},
                    {"use", usage_of(setting)},
                    {"args", setting.args},
                    {"ties_to_cpu", setting.ties_to_cpu}});
  }
  return list;
}

Json changes_of(const Summary& summary) {
  Json changes = Json::array();
  for (const Keep& keep : summary.keeps) {
    Json change{{"node", keep.node}, {"title", summary.kept.at(keep.node).action.title}, {"share", nullptr}};
    add_effect(change, std::nullopt);
    add_effect(change["when_kept"], summary.kept.at(keep.node).verdict->effect);
    for (const Share& share : summary.proof ? summary.proof->shares : std::vector<Share>()) {
      if (share.node != keep.node) continue;
      change["share"] = or_null(share_of(share, *summary.proof));
      add_effect(change, share.effect);
      change["note"] = share.note;
    }
    changes.push_back(change);
  }
  return changes;
}

}  // namespace

void add_effect(Json& object, const std::optional<Effect>& effect) {
  object["gain"] = effect && !effect->is_difference ? Json(effect->value) : Json();
  if (effect && effect->is_difference) object["delta"] = effect->value;
  object["low"] = effect ? Json(effect->low) : Json();
  object["high"] = effect ? Json(effect->high) : Json();
  object["pairs"] = effect ? effect->pairs : 0;
  object["method"] = or_null(effect ? effect->method : "");
}

Json summary_object(const Summary& summary) {
  const bool was_killed = summary.state == "interrupted" && summary.header.stop.empty();
  Json object{{"state", summary.state},
              {"stop", or_null(was_killed ? "it was killed" : summary.header.stop)},
              {"stop_code", or_null(was_killed ? "interrupted" : summary.header.stop_code)},
              {"proven", summary.proof && summary.proof->proven},
              {"claims", claims_json(summary.claims)},
              {"commit", summary.header.base},
              {"head_moved", summary.drift.head_moved},
              {"left_out", summary.drift.left_out},
              {"outdated", summary.drift.notices}};
  add_effect(object, summary.effect);
  const Proof proof = summary.proof.value_or(Proof{});
  object.update({{"knobs", knobs_of(summary.best.candidate, summary.spec)},
                 {"settings", settings_of(summary.best.candidate.settings)},
                 {"branch", summary.header.branch},
                 {"best", summary.best.id},
                 {"nodes", summary.nodes},
                 {"runs", summary.spent.runs},
                 {"tried_runs", summary.spent.tried_runs},
                 {"seconds", summary.spent.seconds},
                 {"cost_usd", or_null(summary.bill.dollars())},
                 {"cost", Json::object()},
                 {"recorded_replies", summary.header.was_replayed},
                 {"metric", summary.spec.objective.metric},
                 {"before", proof.before},
                 {"after", proof.after},
                 {"units", summary.header.baseline.units},
                 {"frontier", frontier_of(proof.frontier)},
                 {"changes", changes_of(summary)},
                 {"note", or_null(proof.note)},
                 {"unfinished", summary.unfinished ? Json(summary.unfinished->id) : Json()},
                 {"jobs", summary.jobs},
                 {"paused", summary.outlook.is_paused},
                 {"activity", or_null(summary.outlook.activity)},
                 {"hints", summary.header.hints},
                 {"warnings", summary.warnings},
                 {"escalations", summary.escalations}});
  for (const auto& [role, bill] : summary.bills) object["cost"][role] = bill_json(bill);
  return object;
}

std::string summary_json(const Summary& summary, const std::string& error) {
  Json object = summary_object(summary);
  if (!error.empty()) object["error"] = error;
  return printed(object);
}

std::string verdict_json(const Node& node, const Header& header) {
  Json object{{"node", node.id}};
  add_verdict(object, node);
  add_findings(object, node, units_of(node, header));
  return printed(object);
}

std::string tree_json(const Tree& tree, const std::map<NodeId, Bill>& bills) {
  Json nodes = Json::array();
  Json constraints = Json::array();
  for (const Node& node : tree.nodes()) {
    nodes.push_back(outline(node));
    nodes.back()["cost_usd"] = bills.contains(node.id) ? or_null(bills.at(node.id).dollars()) : Json(0);
  }
  for (const Constraint& constraint : tree.constraints()) constraints.push_back(constraint_json(constraint));
  return printed({{"nodes", std::move(nodes)}, {"constraints", std::move(constraints)}});
}

Json score_object(const Score& score) {
  return {{"h", score.total},
          {"g", score.gain},
          {"c", score.cost},
          {"yield", score.yield},
          {"r_acc", score.accuracy_risk},
          {"r_crash", score.crash_risk},
          {"m_gap", score.urgency},
          {"bonus", score.bonus}};
}

Json node_object(const NodeDetails& details, const Spec& spec) {
  const Node& node = details.node;
  Json object = outline(node);
  add_findings(object, node, details.units);
  object.update({{"knobs", knobs_of(node.candidate, spec)},
                 {"settings", settings_of(node.candidate.settings)},
                 {"diff", details.diff},
                 {"sources", node.action.sources},
                 {"seconds", node.seconds},
                 {"task", node.action.task == 0 ? Json() : Json(node.action.task)},
                 {"target", or_null(node.action.target)},
                 {"summary", or_null(node.action.summary)},
                 {"cost_usd", or_null(details.bill.dollars())},
                 {"cost", bill_json(details.bill)},
                 {"score", nullptr},
                 {"evidence", Json::array()}});
  if (node.score && node.score->total > 0) object["score"] = score_object(*node.score);
  for (const Pair& pair : details.pairs) {
    object["evidence"].push_back({{"seed", pair.seed},
                                  {"lockstep", pair.lockstep},
                                  {"incumbent", pair.incumbent.metrics},
                                  {"candidate", pair.candidate.metrics}});
  }
  return object;
}

std::string node_json(const NodeDetails& details, const Spec& spec) {
  return printed(node_object(details, spec));
}

Json profile_object(const Profile& profile) {
  Json bottlenecks = Json::array();
  for (const Bottleneck& bottleneck : profile.bottlenecks) {
    // Another tool's profile is a ranking of leaves, and `calls` has the rest.
    if (bottleneck.share == 0 && profile.seconds == 0) continue;
    Json& one = bottlenecks.emplace_back(Json{{"name", bottleneck.name},
                                              {"group", bottleneck.group},
                                              {"share", bottleneck.share},
                                              {"inclusive", std::max(bottleneck.inclusive, bottleneck.share)},
                                              {"harness", bottleneck.is_harness},
                                              {"callers", Json::array()},
                                              {"lines", Json::array()}});
    for (const auto& [name, share] : bottleneck.callers) one["callers"].push_back({{"name", name}, {"share", share}});
    for (const auto& [file, line, share] : bottleneck.lines)
      one["lines"].push_back({{"file", file}, {"line", line}, {"share", share}});
    if (bottleneck.launches > 0) one["launches"] = bottleneck.launches;
  }
  Json calls = Json::array();
  for (const auto& [name, depth, share] : profile.calls)
    calls.push_back({{"name", name}, {"depth", depth}, {"share", share}});
  return {{"bottlenecks", std::move(bottlenecks)},
          {"calls", std::move(calls)},
          {"harness", profile.harness},
          {"seconds", profile.seconds > 0 ? Json(profile.seconds) : Json()},
          {"groups", profile.groups},
          {"launches", profile.launches},
          {"idle", or_null(profile.idle)},
          {"roofline", roofline_json(profile.roofline)},
          {"source", profile.source},
          {"diagnosis", profile.diagnosis}};
}

std::string profile_json(const Profile& profile) {
  return printed(profile_object(profile));
}

Json task_object(const Task& task, const Bill& bill) {
  return {{"id", task.id},
          {"role", role_of(task.duty)},
          {"duty", name_of(task.duty)},
          {"stage", name_of(task.stage)},
          {"title", task.mandate.title},
          {"target", or_null(task.mandate.target)},
          {"instructions", task.mandate.instructions},
          {"attempt", task.mandate.attempt},
          {"worker", or_null(task.worker)},
          {"base", task.base},
          {"node", or_null(task.node)},
          {"outcome", or_null(task.outcome)},
          {"cost", bill_json(bill)}};
}

Json message_object(const Message& message) {
  Json object{
      {"from", name_of(message.speaker)}, {"text", message.text}, {"calls", Json::array()}, {"results", Json::array()}};
  for (const ToolCall& call : message.calls)
    object["calls"].push_back({{"name", call.name}, {"arguments", call.arguments}});
  for (const ToolResult& result : message.results)
    object["results"].push_back({{"text", result.text}, {"is_error", result.is_error}});
  return object;
}

Json finding_object(const Finding& finding) {
  return {{"author", finding.author}, {"text", finding.text}, {"evidence", finding.evidence}};
}

std::string export_json(const Exported& exported) {
  return printed(
      {{"directory", exported.folder.string()}, {"sources", exported.sources.string()}, {"notes", exported.notes}});
}

std::string message_json(const std::string& key, const std::string& text) {
  return printed(Json{{key, text}});
}

}  // namespace arbor
