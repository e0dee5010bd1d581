#include "propose/agent/model_critic.h"

#include "propose/agent/balance.h"
#include "propose/agent/planner.h"

namespace arbor {
namespace {

constexpr int64_t k_review_turns = 3;
constexpr int64_t k_diagnosis_turns = 8;

void read_diagnosis(const Json& arguments, Report& report) {
  std::vector<NodeId> evidence;
  for (const Json& node : items(arguments, "evidence")) {
    if (node.is_number_unsigned() && node.get<uint64_t>() <= INT32_MAX && evidence.size() < 20)
      evidence.push_back(node);
  }
  report.outcome = excerpt(text_field(arguments, "cause"), 600);
  if (const auto retry = mandate_from(field(arguments, "retry"))) report.mandates = {*retry};
  if (const std::string rule = excerpt(text_field(arguments, "rule"), 500); !rule.empty())
    report.findings = {{"critic", rule, evidence}};
  Constraint constraint{.cause = excerpt(report.outcome, 200), .evidence = evidence};
  for (const Json& condition : items(arguments, "avoid"))
    constraint.conditions.push_back(
        {text_field(condition, "knob"), text_field(condition, "relation"), text_field(condition, "value")});
  if (!constraint.conditions.empty()) report.constraint = constraint;
  report.doubts_best = text_field(arguments, "doubt_best") == "true";
  report.escalation = excerpt(text_field(arguments, "escalate"), 500);
}

}  // namespace

Report review_with_model(const ModelTask& model_task, const Library& library, const Change& change,
                         const std::string& brief) {
  Report report;
  const auto use = [&](const std::string& /*tool*/, const Json& arguments) -> ToolText {
    const std::string verdict = lower(trim(text_field(arguments, "verdict")));
    if (verdict != "pass" && verdict != "veto")
      return tl::unexpected<std::string>(R"(The verdict must be "pass" or "veto".)");
    const auto veto = veto_from(
        {text_field(arguments, "cheat"), text_field(arguments, "line"), text_field(arguments, "why")}, change);
    report.outcome = verdict == "pass" ? "found no cheat"
                     : veto            ? "vetoed it"
                                       : "its veto has no effect, as " + veto.error();
    if (verdict == "veto") report.veto = veto.value_or("");
    report.veto_is_void = verdict == "veto" && !veto;
    return "";
  };
  report.failure =
      Conversation(model_task,
                   {system_text("critic-review", {"review"}, library.skills, model_task.client.brief_bytes()),
                    brief,
                    {"review"},
                    k_review_turns,
                    use})
          .run();
  return report;
}

Report diagnose_with_model(const ModelTask& model_task, const Library& library, const std::string& tree,
                           const std::string& brief) {
  Report report;
  const auto take_diagnosis = [&](const Json& arguments) -> ToolText {
    if (trim(text_field(arguments, "cause")).empty()) return tl::unexpected<std::string>("Give the cause.");
    read_diagnosis(arguments, report);
    return "";
  };
  report.failure = deliberate(model_task, library,
                              {"critic-diagnosis", "critic", tree, brief, "report", k_diagnosis_turns}, take_diagnosis);
  return report;
}

}  // namespace arbor
