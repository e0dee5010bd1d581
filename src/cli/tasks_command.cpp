#include "cli/tasks_command.h"

#include <charconv>
#include <set>

#include "base/error.h"
#include "campaign/summary.h"
#include "cli/json_objects.h"
#include "cli/json_parts.h"
#include "cli/json_views.h"
#include "cli/output_file.h"
#include "cli/views.h"
#include "llm/recording.h"
#include "propose/agent/conversation.h"

namespace arbor {
namespace {

std::string task_line(const Task& task, const Bill& bill) {
  return fmt::format("{:>4} {:<8} {}: {}{}\n", task.id, name_of(task.duty), excerpt(task.mandate.title, 100),
                     task.outcome.empty() ? name_of(task.stage) : excerpt(task.outcome, 200),
                     bill.requests == 0 ? "" : fmt::format("\n{:14}{}, {}", "", task.worker, describe(bill)));
}

Answer list(const Store& store, bool as_json) {
  Json tasks = Json::array();
  Json findings = Json::array();
  std::string text;
  for (const Task& task : store.latest_tasks(INT32_MAX)) {
    const Bill bill = store.bill_of_task(task.id);
    tasks.push_back(task_object(task, bill));
    text += task_line(task, bill);
  }
  for (const Finding& finding : store.latest_findings(INT32_MAX)) {
    text += fmt::format("{}  {}: {}\n", findings.empty() ? "\nFindings:\n" : "", finding.author,
                        excerpt(finding.text, 600));
    findings.push_back(finding_object(finding));
  }
  if (as_json) return {printed({{"tasks", tasks}, {"findings", findings}})};
  return {text.empty() ? "No model or agent has had a task. Use `arbor run --model NAME`, or add [model] or [agent].\n"
                       : printable(text)};
}

Answer transcript(const Store& store, const Arguments& arguments) {
  TaskId id = 0;
  const std::string& typed = arguments.subject;
  if (typed.find_first_not_of("0123456789") == std::string::npos)
    std::from_chars(typed.data(), typed.data() + typed.size(), id);
  const auto task = store.task(id);
  if (!task) throw Error(Fault::usage, "there is no task \"{}\". `arbor tasks` lists them", excerpt(typed));
  Json object = task_object(*task, store.bill_of_task(id));
  object["messages"] = Json::array();
  std::string text = task_line(*task, store.bill_of_task(id));
  for (const Message& message : store.messages(id)) {
    text += fmt::format("\n======== {}\n{}", name_of(message.speaker), message.text.empty() ? "" : message.text + "\n");
    for (const ToolCall& call : message.calls) text += fmt::format("-> {} {}\n", call.name, call.arguments);
    for (const ToolResult& result : message.results)
      text += fmt::format("<- {}{}\n", result.is_error ? "error: " : "", result.text);
    object["messages"].push_back(message_object(message));
  }
  return {arguments.json ? printed(object) : printable(text)};
}

Answer write_recording(const Project& project, const Store& store, const Arguments& arguments) {
  std::vector<RecordedReply> replies;
  std::set<std::string> models;
  for (const Task& task : store.latest_tasks(INT32_MAX)) {
    int64_t turn = 0;
    for (const Message& message : store.messages(task.id)) {
      if (message.speaker != Speaker::model || message.prompt.empty()) continue;
      replies.push_back({subject_of(task), ++turn, message});
      models.insert(task.worker);
    }
  }
  if (replies.empty())
    throw Error(Fault::usage, "no model has replied in this campaign, so there is nothing to record");
  const auto is_recording = [](const std::string& text) { return text.starts_with(R"({"arbor_recording":)"); };
  OutputFile(arguments.record, "replies.jsonl", is_recording)
      .write(
          recording_text(arguments.label.empty() ? "model-written, by " + join({models.begin(), models.end()}, " and ")
                                                 : arguments.label,
                         replies),
          project.repository().root());
  const std::string message = fmt::format("Wrote {} replies to {}.", replies.size(), arguments.record);
  return {arguments.json ? message_json("message", message) : message + "\n"};
}

}  // namespace

Answer tasks_command(const Project& project, const Arguments& arguments) {
  const Store store = read_campaign(project);
  if (!arguments.record.empty()) return write_recording(project, store, arguments);
  return arguments.subject.empty() ? list(store, arguments.json) : transcript(store, arguments);
}

}  // namespace arbor
