#include "campaign/usage.h"

#include <fmt/format.h>

#include "exec/compilers.h"

namespace arbor {

Strings setting_instructions(const Candidate& version, const Spec& spec) {
  constexpr std::string_view k_flags = "ARBOR_FLAGS_";
  const auto flags_in = [](const std::string& lines) { return std::string(trim(replace_all(lines, "\n", " "))); };
  const Environment training = settings_environment(version.settings, "PROFILE", true);
  Environment variables = settings_environment(version.settings, "PROFILE", false);
  variables.insert(version.knobs.begin(), version.knobs.end());
  if (const std::string libraries = preloaded_libraries(version.settings); !libraries.empty())
    variables["LD_PRELOAD"] = libraries;
  Strings lines;
  std::string merge;
  for (const auto& [group, setting] : version.settings) {
    if (!setting.prepare.empty()) lines.push_back("first run: " + replace_all(setting.prepare, "{prepared}", "FOLDER"));
    if (!setting.merge.empty()) merge = " and then " + replace_all(setting.merge, "{profile}", "PROFILE");
  }
  for (const auto& [name, value] : variables) {
    if (name == "ARBOR_ARGS") {
      lines.push_back("add to the server's flags: " + replace_all(value, "{prepared}", "FOLDER"));
    } else if (name.starts_with(k_flags)) {
      const std::string toolchain = lower(name.substr(k_flags.size()));
      if (training.contains(name) && training.at(name) != value)
        lines.push_back(fmt::format(
            "to record a profile in a new folder, PROFILE, build with {} after {}'s other flags, and run {}{}",
            flags_in(training.at(name)), toolchain, spec.workload.command, merge));
      lines.push_back(fmt::format("add after {}'s other flags: {}", toolchain, flags_in(value)));
    } else {
      lines.push_back(fmt::format("export {}={}", name, shell_quote(value)));
    }
  }
  if (const std::string script = post_link_script(version.settings, spec.workload.command); !script.empty())
    lines.emplace_back("after each build, run the post-link step that ends build.sh in `arbor export`");
  return lines;
}

}  // namespace arbor
