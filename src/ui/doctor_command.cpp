#include "ui/doctor_command.h"

#include "campaign/doctor.h"
#include "ui/console.h"
#include "ui/json_parts.h"

namespace arbor {
namespace {

const char* name_of(Health health) {
  return health == Health::good ? "ok" : health == Health::warning ? "warning" : "failed";
}

std::string checkup_json(const Checkup& checkup) {
  Json object{{"ok", !checkup.error},
              {"checks", Json::array()},
              {"warnings", Json::array()},
              {"noise", or_null(checkup.noise)},
              {"provable", Json::array()},
              {"lockstep", or_null(checkup.lockstep)},
              {"check_reaches_code", or_null(checkup.check_reaches_code)},
              {"bench_reaches_code", or_null(checkup.bench_reaches_code)}};
  for (const auto& [part, health, text] : checkup.symptoms) {
    object["checks"].push_back({{"name", part}, {"status", name_of(health)}, {"text", text}});
    if (health == Health::warning) object["warnings"].push_back(text);
  }
  for (const auto& [seconds, gain] : checkup.provable)
    object["provable"].push_back({{"seconds", seconds}, {"gain", gain}});
  if (checkup.error) object["error"] = checkup.error->what();
  return printed(object);
}

std::string checkup_text(const Checkup& checkup) {
  std::string text;
  for (const auto& [part, health, finding] : checkup.symptoms)
    text +=
        fmt::format("{:<8} {:<9} {}\n", name_of(health), part, replace_all(finding, "\n", fmt::format("\n{:19}", "")));
  const auto warnings = std::ranges::count(checkup.symptoms, Health::warning, &Symptom::health);
  return printable(text + (checkup.error  ? "\nA campaign would fail. Put that right, and run `arbor doctor` again.\n"
                           : warnings > 0 ? fmt::format("\nReady, with {}. `arbor run` starts the search.\n",
                                                        count_of(warnings, "warning"))
                                          : "\nReady. `arbor run` starts the search.\n"));
}

}  // namespace

Answer doctor_command(const Project& project, const Arguments& arguments) {
  const Checkup checkup = [&] {
    Console console;
    return examine(project, std::string(trim(arguments.model)), console);
  }();
  return {arguments.json ? checkup_json(checkup) : checkup_text(checkup),
          checkup.error ? exit_status_of(*checkup.error) : 0};
}

}  // namespace arbor
