#include "propose/agent/reading_tools.h"

#include "propose/agent/briefs.h"
#include "propose/agent/prompts.h"

namespace arbor {

ToolText consult(const std::string& tool, const Json& arguments, const Draft& draft, const Library& library,
                 size_t most_bytes) {
  const std::string path = text_field(arguments, "path");
  if (tool == "search") return draft.search(text_field(arguments, "pattern"), path);
  if (tool == "read")
    return draft.read(path, static_cast<size_t>(count_field(arguments, "first_line")),
                      static_cast<size_t>(count_field(arguments, "last_line")), most_bytes);
  const std::string words = text_field(arguments, "words");
  const std::string found =
      library.skills.look_up(words, false, most_bytes / 2) + lesson_lines(library.find_lessons(words));
  return found.empty() ? "Nothing is known of that." : found;
}

ToolText revise(const std::string& tool, const Json& arguments, Draft& draft) {
  const std::string path = text_field(arguments, "path");
  if (tool == "edit" && field(arguments, "new").is_null())
    return tl::unexpected<std::string>("Give `new`. It may be empty, to delete the passage.");
  if (tool == "edit")
    return draft.edit(path,
                      {text_field(arguments, "old"), text_field(arguments, "until"), text_field(arguments, "new")});
  if (text_field(arguments, "remove") == "true") return draft.write(path, std::nullopt);
  if (!field(arguments, "content").is_string()) return tl::unexpected<std::string>("Give `content`, or `remove`.");
  if (arguments.contains("is_new") && draft.read(path, 1, 1, 100))
    return tl::unexpected<std::string>("That file is there already. To add lines, quote a neighbour and repeat it.");
  return draft.write(path, text_field(arguments, "content"));
}

std::optional<ModelFailure> deliberate(const ModelTask& model_task, const Library& library, const Inquiry& question,
                                       const std::function<ToolText(const Json&)>& take_answer) {
  const Draft sources(library.repository, library.spec, question.tree);
  const size_t bytes = model_task.client.brief_bytes();
  const auto use = [&](const std::string& tool, const Json& arguments) {
    if (tool == "run" && question.probe)
      return question.probe({tool, model_task.task.base, {}, text_field(arguments, "command")}).text;
    return tool == question.answer_tool ? take_answer(arguments)
                                        : consult(tool, arguments, sources, library, bytes / 3);
  };
  Strings tools{"read", "search", "lookup", question.answer_tool};
  if (question.probe && library.spec.sandbox.enabled) tools.insert(tools.end() - 1, "run");
  const Script script{system_text(question.prompt, {question.role}, library.skills, bytes), question.brief, tools,
                      std::min(question.turns, model_task.client.spec.turns), use};
  return Conversation(model_task, script).run();
}

std::string system_text(const std::string& prompt, const Strings& audiences, const Skills& skills, size_t brief_bytes) {
  return prompt_text(prompt) + skills.for_audience(audiences, brief_bytes / 2);
}

}  // namespace arbor
