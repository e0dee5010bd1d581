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

// Something that a model wants done in the sandbox, with its draft if it has one.
struct Experiment {
  std::string kind;  // "build", "check", "bench", "profile", "run" or "generate"
  NodeId base = k_root;
  Change change;
  std::string command;       // for "run" and "generate"
  bool skips_check = false;  // for "bench"
};

// What came of one.
struct Observation {
  ToolText text;
  std::optional<Effect> effect;  // of the draft, from "bench"
};

// Carries an experiment out once the timed cores are free. It blocks until then.
using ExperimentRunner = std::function<Observation(const Experiment&)>;

// The tools read, search and lookup.
ToolText consult(const std::string& tool, const Json& arguments, const Draft& draft, const Library& library,
                 size_t most_bytes);

// The tools edit and write.
ToolText revise(const std::string& tool, const Json& arguments, Draft& draft);

// A question for a role that reads the sources of `tree`, changes nothing, and ends with one tool.
struct Inquiry {
  std::string prompt, role, tree, brief;
  std::string answer_tool;
  int64_t turns = 0;       // at most
  ExperimentRunner probe;  // gives it the tool `run`
};
// Nothing if `take_answer` accepted an answer.
std::optional<ModelFailure> deliberate(const ModelTask& model_task, const Library& library, const Inquiry& question,
                                       const std::function<ToolText(const Json&)>& take_answer);

// A role's prompt, with the skills for it that fit.
std::string system_text(const std::string& prompt, const Strings& audiences, const Skills& skills, size_t brief_bytes);

}  // namespace arbor
