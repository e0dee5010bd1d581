#include "cli/doctor_command.h"

#include "cli/console.h"
#include "cli/json_parts.h"
#include "setup/doctor/doctor.h"

namespace arbor {
namespace {

const char* name_of(Health health) {
  return health == Health::good ? "ok" : health == Health::warning ? "warning" : "failed";
}

std::string checkup_json(const DoctorReport& report) {
  Json object{{"ok", !report.error},
              {"checks", Json::array()},
              {"warnings", Json::array()},
              {"noise", or_null(report.noise)},
              {"provable", Json::array()},
              {"lockstep", or_null(report.lockstep)},
              {"check_reaches_code", or_null(report.check_reaches_code)},
              {"bench_reaches_code", or_null(report.bench_reaches_code)}};
  for (const auto& [part, health, text] : report.diagnostics) {
    object["checks"].push_back({{"name", part}, {"status", name_of(health)}, {"text", text}});
    if (health == Health::warning) object["warnings"].push_back(text);
  }
  for (const auto& [seconds, gain] : report.provable)
    object["provable"].push_back({{"seconds", seconds}, {"gain", gain}});
  if (report.error) object["error"] = report.error->what();
  return printed(object);
}

std::string line_of(const Diagnostic& finding) {
  return printable(fmt::format("{:<8} {:<9} {}", name_of(finding.health), finding.part,
                               replace_all(finding.text, "\n", fmt::format("\n{:19}", ""))));
}

std::string conclusion(const DoctorReport& report) {
  const auto warnings = std::ranges::count(report.diagnostics, Health::warning, &Diagnostic::health);
  return (report.error ? "\nA campaign would fail. Put that right, and run `arbor doctor` again.\n"
          : warnings > 0
              ? fmt::format("\nReady, with {}. `arbor run` starts the search.\n", count_of(warnings, "warning"))
              : "\nReady. `arbor run` starts the search.\n");
}

}  // namespace

Answer doctor_command(const Project& project, const Arguments& arguments) {
  const DoctorReport report = [&] {
    Console console;
    console.logs_activities = true;
    return examine(project, std::string(trim(arguments.model)), console, [&](const Diagnostic& finding) {
      console.print(line_of(finding), arguments.json ? stderr : stdout);
    });
  }();
  return {arguments.json ? checkup_json(report) : conclusion(report), report.error ? exit_status_of(*report.error) : 0};
}

}  // namespace arbor
