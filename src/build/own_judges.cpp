#include "build/own_judges.h"

#include <fmt/core.h>

#include "base/resources.h"

namespace arbor {

std::string with_own_judges(const std::string& command, const Spec& spec, const Checkouts& checkouts,
                            std::vector<Mount>& mounts) {
  if (spec.kernel && command == spec.kernel->command("bench")) return "exec " + command;
  const std::string by_module = fmt::format(" -m {} ", k_runner_folder);
  if (!contains(command, by_module)) return command;
  const fs::path folder = checkouts.named("peers").folder;
  for (const auto& [name, content] : resources()) {
    if (name.starts_with("peers/")) write_file(folder.parent_path() / name, content);
  }
  mounts.push_back({Mount::Kind::read_only, {folder}, checkouts.inside(folder)});
  return replace_all(command, by_module, " " + shell_quote((checkouts.inside(folder) / "launch.py").string()) + " ");
}

}  // namespace arbor
