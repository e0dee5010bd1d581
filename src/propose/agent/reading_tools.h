#pragma once

#include "knowledge/lesson.h"
#include "knowledge/skills.h"
#include "propose/agent/conversation.h"

namespace arbor {

// What every role with a model can consult. Each must outlive its task, and may be used on any thread.
struct Library {
  const Spec& spec;
  const Repository& repository;
  const Skills& skills;
  std::function<std::vector<Lesson>(const std::string& words)> find_lessons;
};

// The tools read, search and lookup.
ToolText consult(const std::string& tool, const Json& arguments, const Draft& draft, const Library& library,
                 size_t most_bytes);

// A question for a role that reads the sources of `tree`, changes nothing, and ends with one tool.
struct Inquiry {
  std::string prompt, role, tree, brief;
  std::string answer_tool;
  int64_t turns = 0;  // at most
};
// Nothing if `take_answer` accepted an answer.
std::optional<ModelFailure> deliberate(const ModelTask& model_task, const Library& library, const Inquiry& question,
                                       const std::function<ToolText(const Json&)>& take_answer);

// A role's prompt, with the skills for it that fit.
std::string system_text(const std::string& prompt, const Strings& audiences, const Skills& skills, size_t brief_bytes);

}  // namespace arbor
