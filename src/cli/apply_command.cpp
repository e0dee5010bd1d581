#include "cli/apply_command.h"

#include <fmt/format.h>

#include "cli/console.h"
#include "cli/json_parts.h"
#include "setup/apply/apply.h"

namespace arbor {

Answer apply_command(const Project& project, const Arguments& arguments) {
  const Applied applied = [&] {
    Console console(false);
    return apply_result(project, console);
  }();
  if (arguments.json) {
    Json object = gain_json(applied.effect);
    object.update({{"files", applied.files}, {"instructions", applied.instructions}, {"notes", applied.notes}});
    return {printed(object)};
  }
  std::string text = fmt::format("The result is proven at {}. ", describe(*applied.effect));
  text += !applied.files.empty()         ? "These files have changed, and nothing is committed:\n"
          : applied.instructions.empty() ? "The working tree has it already.\n"
                                         : "No file has changed.\n";
  for (const std::string& path : applied.files) text += "  " + path + "\n";
  if (!applied.instructions.empty())
    text += "\nThe gain also needs these, which Arbor could not safely write into the project:\n";
  for (const std::string& line : applied.instructions) text += "  " + line + "\n";
  for (const std::string& note : applied.notes) text += (&note == applied.notes.data() ? "\n" : "") + note + ".\n";
  return {printable(text)};
}

}  // namespace arbor
