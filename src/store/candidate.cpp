#include "store/candidate.h"

#include <fmt/core.h>

#include <algorithm>

namespace arbor {

bool needs_training(const Settings& settings) {
  return std::ranges::any_of(settings, [](const auto& setting) { return !setting.second.training_flags.empty(); });
}

bool build_runs_benchmark(const Settings& settings) {
  return needs_training(settings) ||
         std::ranges::any_of(settings, [](const auto& setting) { return !setting.second.post_link.empty(); });
}

std::string post_link_script(const Settings& settings, const std::string& bench) {
  std::string script;
  for (const auto& [group, setting] : settings) {
    if (!setting.post_link.empty())
      script += fmt::format("(\nset -e\n{}\n)\n",
                            trim(replace_all(setting.post_link, "{bench}", "sh -c " + shell_quote(bench))));
  }
  return script;
}

bool Change::overlaps(const Change& other) const {
  return std::ranges::any_of(knobs, [&](const auto& knob) { return other.knobs.contains(knob.first); }) ||
         std::ranges::any_of(settings, [&](const auto& setting) { return other.settings.contains(setting.first); }) ||
         std::ranges::find_first_of(patches, other.patches) != patches.end();
}

void Change::add(const Change& other) {
  patches.insert(patches.end(), other.patches.begin(), other.patches.end());
  for (const auto& [name, value] : other.knobs) knobs[name] = value;
  for (const auto& [group, setting] : other.settings) settings[group] = setting;
}

double builds_needed(const Change& change, const Candidate& from) {
  const bool rebuilds =
      std::ranges::any_of(change.settings, [](const auto& setting) { return setting.second.rebuild; });
  if (!rebuilds && change.patches.empty()) return 0;
  if (build_runs_benchmark(change.settings) || build_runs_benchmark(from.settings)) return 2;
  return rebuilds ? 1 : 0.2;
}

std::string describe(const KnobValues& knobs) {
  Strings parts;
  for (const auto& [name, value] : knobs) parts.push_back(std::string(name).append("=").append(value));
  return join(parts, ", ");
}

Strings usage_of(const Setting& setting) {
  Strings parts;
  for (const auto& [toolchain, flags] : setting.flags) {
    parts.push_back(fmt::format("add after {}'s other flags: {}", toolchain,
                                replace_all(join(flags, " "), "{profile}", "PROFILE")));
  }
  if (!setting.training_flags.empty()) parts.emplace_back("PROFILE comes from a training run of bench");
  if (!setting.post_link.empty())
    parts.emplace_back("after the build, run the post-link step in the export's build.sh");
  for (const auto& [name, value] : setting.env) parts.push_back(fmt::format("{}={}", name, value));
  if (!setting.prepare.empty()) parts.push_back("first run: " + replace_all(setting.prepare, "{prepared}", "FOLDER"));
  if (!setting.args.empty())
    parts.push_back("add to the server's flags: " + replace_all(join(setting.args, " "), "{prepared}", "FOLDER"));
  if (!setting.preload.empty()) parts.push_back("LD_PRELOAD=" + setting.preload);
  return parts;
}

}  // namespace arbor
