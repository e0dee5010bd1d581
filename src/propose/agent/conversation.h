#pragma once

#include <set>

#include "llm/cost_budget.h"
#include "llm/json.h"
#include "propose/agent/draft.h"
#include "propose/agent/model_pool.h"
#include "store/store.h"

namespace arbor {

// What a task talks to a model with. Each must outlive the conversation.
struct ModelTask {
  const Task& task;
  const Store& store;
  CostBudget& cost_budget;
  ModelClient& client;
};

// How a role is addressed, and what it can do.
struct Script {
  std::string system, brief;
  Strings tools;  // a call of the last that succeeds ends the conversation
  int64_t turns = 0;
  std::function<ToolText(const std::string& tool, const Json& arguments)> use;
  std::function<bool()> has_result = [] { return false; };  // so that prose may stand for the last tool
  bool takes_rewrites = false;  // the model is asked for a whole file, so a code fence in a reply is one
  std::function<bool(const Json& write)> is_whole_file = [](const Json& /*write*/) {
    return false;
  };  // if not asked for
  // After a kill, in place of each earlier call that is no edit.
  std::function<void(const std::string& tool)> recall = [](const std::string& /*tool*/) {};
};

// One task's turns with a model. Each message is stored as it comes and never changed, so that after a kill the task
// goes on from its last turn and no reply is paid for twice.
class Conversation {
 public:
  Conversation(const ModelTask& model_task, Script script);

  // Nothing if it ended with its last tool.
  std::optional<ModelFailure> run();

 private:
  void append(Message message);
  tl::expected<Message, ModelFailure> ask();
  [[nodiscard]] std::vector<ToolCall> calls_of(const Message& reply) const;
  void restore(const Message& reply);
  // Nothing once the last tool has succeeded.
  std::optional<Message> respond(const Message& reply, int64_t turns_left);
  ToolText carry_out(const ToolCall& call, bool follows_error);

  ModelTask m_model_task;
  Script m_script;
  std::vector<Message> m_messages;
  bool m_uses_tools = true;
  std::set<std::string> m_failed_calls;  // since the last edit
  std::optional<double> m_asked_at;
  int m_strikes = 0;
};

// What a recording knows a task by.
std::string subject_of(const Task& task);

}  // namespace arbor
