#include "agents/reading_tools.h"

#include "agents/briefs.h"
#include "agents/prompts.h"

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

std::string system_text(const std::string& prompt, const Strings& audiences, const Skills& skills, size_t brief_bytes) {
  return prompt_text(prompt) + skills.for_audience(audiences, brief_bytes / 2);
}

}  // namespace arbor
