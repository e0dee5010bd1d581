#include "llm/model.h"

#include "base/text.h"

namespace arbor {
namespace {

std::string text_of(const Message& message) {
  std::string text = message.text;
  for (const ToolCall& call : message.calls) text.append(call.name).append(call.arguments);
  for (const ToolResult& result : message.results) text += result.text;
  return text;
}

}  // namespace

int64_t tokens_in(const Prompt& prompt) {
  size_t bytes = 0;
  for (const Tool& tool : prompt.tools) bytes += tool.description.size() + tool.parameters.size() + 100;
  for (const Message& message : prompt.messages) bytes += std::max(text_of(message).size(), message.native.size()) + 50;
  return static_cast<int64_t>(bytes / 2);
}

std::string digest_of(const std::vector<Message>& messages) {
  std::string text;
  for (const Message& message : messages) text += text_of(message) + '\0';
  return digest(text);
}

}  // namespace arbor
