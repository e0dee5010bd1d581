#include "workload/sandbox_workload.h"

#include <re2/re2.h>

#include <algorithm>

#include "exec/home_view.h"

namespace arbor {

SandboxWorkload::SandboxWorkload(const WorkloadSetup& setup)
    : Workload(setup.spec, setup.budget, setup.baseline),
      m_commands(setup.spec, setup.repository, setup.folder, setup.budget, setup.baseline),
      m_builder(m_commands, setup.knob_rebuilds) {}

Attempt<Original> SandboxWorkload::build_original(const BaseRevision& revision) {
  Original original{.confinement = m_checkouts.sandbox().confinement(),
                    .has_overlays = m_checkouts.sandbox().has_overlays()};
  const auto version = m_builder.build_original(revision, original.warnings);
  if (!version) return tl::unexpected(version.error());
  original.version = *version;
  // Its compilers' outputs, and the files that were not there before it.
  const Build& build = *version->build;
  std::ranges::copy_if(build.products, std::back_inserter(original.products), [&](const std::string& path) {
    return build.compilation.objects.contains(path) || build.compilation.programs.contains(path) ||
           !m_checkouts.named(BuildCache::k_seed).sources().at(path);
  });
  return original;
}

Call SandboxWorkload::call(const char* name, const std::string& command, const Version& version, Seed seed) const {
  return {.name = name,
          .command = command,
          .candidate = version.candidate,
          .checkout = m_checkouts.named(version.build->checkout),
          .seed = seed};
}

std::optional<Failure> SandboxWorkload::check(const Version& version, Seed seed) {
  if (!spec().target.has_check()) return std::nullopt;
  const Call check = call("check", spec().target.check, version, seed);
  const Finished finished = arbor::run(m_commands.job(check));
  if (finished.succeeded()) m_commands.budget().note_passed_check(finished.wall);
  return m_commands.failure(finished, check, Reason::check_failed);
}

Strings SandboxWorkload::editable_files(const Version& version) const {
  Strings paths;
  for (const FileChange& file : m_commands.repository().files(version.candidate.tree)) {
    if (spec().is_editable(file.path)) paths.push_back(file.path);
  }
  return paths;
}

std::string SandboxWorkload::removable_files(const Version& version) const {
  Strings paths = editable_files(version);
  paths.insert(paths.end(), version.build->products.begin(), version.build->products.end());
  for (std::string& path : paths) path = m_checkouts.as_seen(path);
  return join(paths, std::string_view("\0", 1));
}

bool SandboxWorkload::speaks_of_missing_files(const std::string& log) {
  return RE2::PartialMatch(log, "(?i)no such file|not found|can.?t open|cannot|error");
}

Finished SandboxWorkload::execute(const std::string& command, const Version& version, double seconds, bool is_models) {
  Call shell = call("check", command, version);
  if (is_models) {
    const Checkout built = std::exchange(shell.checkout, m_checkouts.named("tool"));
    m_checkouts.copy_content(built, shell.checkout, version.candidate.tree, version.build->products);
    shell.privileges = {.is_models = true, .programs = programs_of(spec())};
  }
  Job job = m_commands.job(shell);
  job.seconds = seconds;
  job.output = 4e6;
  return arbor::run(job);
}

}  // namespace arbor
