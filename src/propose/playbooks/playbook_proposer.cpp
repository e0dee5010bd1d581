#include "propose/playbooks/playbook_proposer.h"

#include <fmt/core.h>
#include <sys/utsname.h>

#include "exec/sandbox.h"

namespace arbor {
namespace {

std::string find_library(const std::string& name) {
  utsname system{};
  uname(&system);
  const std::string folders =
      fmt::format("{}:/usr/local/lib:/usr/lib/{}-linux-gnu:/usr/lib64:/usr/lib:{}/lib",
                  environment_value("LD_LIBRARY_PATH"), system.machine, environment_value("CONDA_PREFIX"));
  for (const fs::path folder : split(folders, ":")) {
    std::error_code unreadable;
    if (fs::exists(folder / name, unreadable)) return folder / name;
  }
  return "";
}

std::function<const ProgramFlags&()> program_flags(Session& session) {
  CommandWorkload& lab = session.bench().lab();
  const auto& serve = session.spec().serve;
  const bool has_engine = serve && !serve->engine.empty();
  if (!lab.takes_args()) {
    if (has_engine)
      session.state().warn(
          "the playbook's flags cannot reach the server. Put $ARBOR_ARGS at the end of command under [serve]");
    return {};
  }
  if (has_engine && session.spec().search.playbooks != Strings() && !lab.flags().is_known())
    session.state().warn(fmt::format("the server listed no flags for {}, so the playbook's are tried unchecked",
                                     join(serve->facts.help, " ")));
  return [&]() -> const ProgramFlags& { return lab.flags(); };
}

}  // namespace

std::optional<PlaybookSpecialist> playbook_specialist_for(Session& session, const Configuration& configuration) {
  Campaign& bench = session.bench();
  if (bench.rig().baseline.is_rough) return std::nullopt;
  if (const auto lack = bench.lack_of_guard(ChangeKind::built_in_step)) {
    session.state().warn(*lack);
    return std::nullopt;
  }
  const Compilation& compilation = bench.original().build->compilation;
  return PlaybookSpecialist(
      configuration.spec, bench.rig().baseline, configuration.playbooks,
      {.toolchains = compilation.toolchains,
       .is_unoptimised = is_unoptimised(compilation),
       .common_flags = compilation.common_flags,
       .environment = allowed_environment(host_environment(), configuration.spec.sandbox.env, false),
       .cores = available_cores(),
       .gpus = bench.lab().gpus(),
       .program_flags = program_flags(session),
       .probe =
           [&](const std::string& command) { return bench.lab().execute(command, bench.original(), 60).succeeded(); },
       .find_library = find_library,
       .note = [&](const std::string& text) { session.state().observer().on_note(text); }});
}

}  // namespace arbor
