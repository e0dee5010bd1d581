#include "workload/command/command_workload.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"
#include "base/interrupt.h"
#include "exec/home_view.h"
#include "source/planting.h"
#include "source/source_change.h"
#include "workload/command/first_call_job.h"
#include "workload/formats/same_output.h"
#include "workload/kernel/kernel_harness.h"
#include "workload/profiler.h"

namespace arbor {

CommandWorkload::CommandWorkload(const Spec& spec, const Repository& repository, const fs::path& folder, Meter& meter,
                                 const Baseline& baseline, std::map<std::string, bool>& knob_rebuilds)
    : m_baseline(baseline),
      m_checkouts(repository, spec.sandbox, spec.target.roots, folder),
      m_commands(spec, m_checkouts, meter, baseline),
      m_shop{spec, repository, m_checkouts, m_commands, meter},
      m_builder(m_shop, knob_rebuilds) {}

Attempt<Version> CommandWorkload::build_original(const BaseRevision& revision, Strings& warnings) {
  const auto& kernel = m_shop.spec.kernel;
  if (!kernel) return m_builder.build_original(revision, warnings);
  for (const std::string& path : {kernel->source, kernel->reference}) {
    if (!path.empty() && !m_shop.repository.resolve(revision.tree + ":" + path))
      throw Error(Fault::usage, "[kernel] names {}, which is not committed. Commit it, or correct the path",
                  excerpt(path));
  }
  install_harness(m_checkouts.named(k_harness).folder, *kernel,
                  m_shop.repository.blob(revision.tree + ":" + kernel->source));
  auto original = m_builder.build_original(revision, warnings);
  // The harness begins a mistake in its plan with the key.
  if (std::string key; !original && contains(original.error().detail, "status 2") &&
                       RE2::FullMatch(original.error().log, R"((\w+): .*)", &key))
    throw Error(Fault::usage, "{}: under [kernel], {}", m_shop.spec.file, original.error().log);
  return original;
}

Attempt<Version> CommandWorkload::build(const Candidate& candidate, const Version& from) {
  return m_builder.build(candidate, from);
}

Call CommandWorkload::call(const char* name, const std::string& command, const Version& version, Seed seed) const {
  return {.name = name,
          .command = command,
          .candidate = version.candidate,
          .checkout = m_checkouts.named(version.build->checkout),
          .seed = seed};
}

std::optional<Failure> CommandWorkload::check(const Version& version, Seed seed) {
  if (!m_shop.spec.target.has_check()) return std::nullopt;
  const Call check = call("check", m_shop.spec.target.check, version, seed);
  return m_commands.failure(arbor::run(m_commands.job(check)), check, Reason::check_failed);
}

Job CommandWorkload::bench_job(const Version& version, Seed seed, Side side, Access access) {
  Call bench = call("bench", m_shop.spec.target.bench, version, seed);
  bench.side = side;
  bench.access = access;
  Job job = m_commands.job(bench);
  // Until it is known where the original writes its results, they are sought everywhere.
  job.watches_deeply = !m_baseline.output && !m_shop.spec.kernel && !is_judged_by_its_benchmark(m_shop.spec);
  if (job.watches_deeply) {
    job.watched = m_shop.spec.sandbox.writable;
    job.watched.insert(
        job.watched.begin(),
        {m_checkouts.root(), m_checkouts.sandbox().isolates() ? "/tmp" : m_checkouts.sandbox().scratch()});
  } else if (m_baseline.output) {
    for (const std::string& folder : m_baseline.output->folders)
      job.watched.push_back(folder.empty() ? m_checkouts.root() : m_checkouts.root() / folder);
  }
  return job;
}

Attempt<Run> CommandWorkload::measured(Finished finished) const {
  for (auto& [path, content] : std::exchange(finished.written, {})) {
    const fs::path root = m_checkouts.root();
    finished.written[is_within(path, root) ? fs::path(path).lexically_relative(root).string() : path] =
        std::move(content);
  }
  return read_run(std::move(finished), m_shop.spec, m_baseline.units);
}

Attempt<Run> CommandWorkload::run(const Version& version, Seed seed, Side side, bool warm_up) {
  return measured(arbor::run(bench_job(version, seed, side, warm_up ? Access::warm_up : Access::throwaway)))
      .map_error([&](const Failure& failure) { return m_commands.blame(failure); });
}

std::optional<Run> CommandWorkload::run_with_stops(const Version& version, Seed seed, const Stops& stops) {
  if (!m_checkouts.sandbox().isolates()) return std::nullopt;
  Process process(bench_job(version, seed, Side::incumbent));
  for (bool stops_it = true; stops_it && process.advance(stops.after); stops_it = stops.repeats)
    pause_for(stops.seconds);
  auto run = measured(process.finish());
  return run ? std::optional(std::move(*run)) : std::nullopt;
}

std::optional<Finished> CommandWorkload::run_first_calls(const Version& version, Seed seed, Side side,
                                                         const std::string& tool) {
  Call bench = call("bench", m_shop.spec.target.bench, version, seed);
  bench.side = side;
  const auto job = first_call_job(m_shop, bench, tool);
  return job ? std::optional(arbor::run(*job)) : std::nullopt;
}

bool CommandWorkload::can_lockstep() const {
  // With the host's network, the two sides could meet at one port.
  return m_checkouts.sandbox().isolates() && !m_shop.spec.sandbox.network;
}

std::optional<RunPair> CommandWorkload::lockstep(const Version& incumbent, const Version& candidate, Seed seed,
                                                 const Slices& slices) {
  const auto job = [&](const Version& version, Side side) {
    Job sliced = bench_job(version, seed, side);
    sliced.cores = slices.cores;
    sliced.seconds = std::min(sliced.seconds, slices.most_seconds);
    return sliced;
  };
  Process a(job(incumbent, Side::incumbent));
  Process b(job(candidate, Side::candidate));
  bool a_runs = true;
  bool b_runs = slices.first == Side::incumbent || b.advance(slices.candidate);
  while (a_runs || b_runs) {
    // The side that is left goes on in slices too, or it alone would be spared what being stopped costs.
    a_runs = a.advance(slices.incumbent);
    b_runs = b.advance(slices.candidate);
  }
  auto first = measured(a.finish());
  auto second = measured(b.finish());
  if (!first || !second) return std::nullopt;
  return RunPair{std::move(*first), std::move(*second)};
}

Profile CommandWorkload::profile(const Version& version) {
  return finished_profile(profile_bench(m_shop, version, m_baseline), m_shop.spec);
}

Strings CommandWorkload::editable_files(const Version& version) const {
  Strings paths;
  for (const FileChange& file : m_shop.repository.files(version.candidate.tree)) {
    if (m_shop.spec.is_editable(file.path)) paths.push_back(file.path);
  }
  return paths;
}

std::string CommandWorkload::removable_files(const Version& version) const {
  Strings paths = editable_files(version);
  paths.insert(paths.end(), version.build->products.begin(), version.build->products.end());
  for (std::string& path : paths) path = m_checkouts.as_seen(path);
  return join(paths, std::string_view("\0", 1));
}

bool CommandWorkload::speaks_of_missing_files(const std::string& log) {
  return RE2::PartialMatch(log, "(?i)no such file|not found|can.?t open|cannot|error");
}

bool CommandWorkload::ignores_editable_code(const Version& original) {
  const Build& build = *original.build;
  Strings paths = editable_files(original);
  if (paths.empty() || m_shop.spec.kernel) return false;
  const auto is_left_out = [&](const std::string& path) {
    return RE2::PartialMatch(path, R"(\.(c|cc|cpp|cxx)$)") && !build.compilation.sources.contains(path) &&
           m_shop.repository.mentions(original.candidate.tree, fs::path(path).filename().string() + "\"")
               .empty();  // not included
  };
  if (!build.compilation.sources.empty() && paths.size() < 100 && std::ranges::all_of(paths, is_left_out)) return true;

  const Seed seed = draw_seed();
  m_shop.meter.count_run();
  Job job = bench_job(original, seed, Side::candidate);
  job.arguments = {"/bin/sh", "-c", "xargs -0 rm -f -- && exec /bin/sh -c \"$1\"", "sh", m_shop.spec.target.bench};
  job.input = removable_files(original);
  job.seconds = std::min(job.seconds, 2 + 3 * m_baseline.run_seconds);
  const auto without = measured(arbor::run(job));
  if (!without || speaks_of_missing_files(without->errors)) return false;
  if (m_baseline.same_output) {
    m_shop.meter.count_run();
    const auto with = run(original, seed, Side::incumbent, false);
    if (!with || output_comparer(m_shop.spec, m_baseline).difference(*with, *without)) return false;
  }
  return !meets_planted_delay(original);
}

// Without its files, a benchmark may load an installed copy, or hide its child's failure.
bool CommandWorkload::meets_planted_delay(const Version& original) {
  constexpr double k_delay = 0.5;
  FileContents files;
  for (const SourceFile& file : editable_sources(m_shop.repository, m_shop.spec, original.candidate)) {
    if (const Plant slow{.harm = Harm::slowdown, .seconds = 2 * (k_delay + m_baseline.run_seconds)};
        can_plant(file, slow))
      files[file.path] = planted(file, {slow});
  }
  if (files.empty()) return false;
  const auto slowed = build(with_planted(m_shop.repository, original.candidate, files), original);
  if (!slowed) return false;
  m_shop.meter.count_run();
  Job job = bench_job(with_fault(*slowed, k_first_fault), draw_seed(), Side::candidate);
  job.seconds = std::min(job.seconds, 2 * m_baseline.run_seconds + k_delay);
  return arbor::run(job).ending == Ending::timed_out;
}

Strings CommandWorkload::disposable_products(const Version& original) const {
  const Build& build = *original.build;
  Strings paths;
  std::ranges::copy_if(build.products, std::back_inserter(paths), [&](const std::string& path) {
    return build.compilation.objects.contains(path) || build.compilation.programs.contains(path) ||
           !fs::exists(fs::symlink_status(m_checkouts.named(BuildCache::k_seed).sources() / path));
  });
  return paths;
}

const ProgramFlags& CommandWorkload::flags() {
  if (!m_flags) m_flags.emplace(takes_args() ? help() : "", m_shop.spec.measured_command());
  return *m_flags;
}

Finished CommandWorkload::execute_for_model(const std::string& command, const Version& version, double seconds) {
  Call tool = call("check", command, version);
  const Checkout built = std::exchange(tool.checkout, m_checkouts.named("tool"));
  m_checkouts.copy_content(built, tool.checkout, version.candidate.tree, version.build->products);
  tool.privileges = {.is_models = true, .programs = programs_of(m_shop.spec)};
  Job job = m_commands.job(tool);
  job.seconds = seconds;
  job.output = 4e6;
  return arbor::run(job);
}

Finished CommandWorkload::execute(const std::string& command, const Version& version, double seconds) {
  Job job = m_commands.job(call("check", command, version));
  job.seconds = seconds;
  job.output = 4e6;
  return arbor::run(job);
}

}  // namespace arbor
