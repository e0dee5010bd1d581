#include "workload/command/command_workload.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"
#include "base/interrupt.h"
#include "source/planting.h"
#include "source/source_change.h"
#include "workload/command/first_call_job.h"
#include "workload/formats/same_output.h"
#include "workload/profiler.h"

namespace arbor {

Job CommandWorkload::bench_job(const Version& version, Seed seed, Side side, Access access) {
  Call bench = call("bench", spec().workload.command, version, seed);
  bench.side = side;
  bench.access = access;
  Job job = m_commands.job(bench);
  // Until it is known where the original writes its results, they are sought everywhere.
  job.watches_deeply = !baseline().output && spec().workload.compares_output && !is_judged_by_its_benchmark(spec());
  if (job.watches_deeply) {
    job.watched = spec().sandbox.writable;
    job.watched.insert(
        job.watched.begin(),
        {m_checkouts.root(), m_checkouts.sandbox().confines() ? "/tmp" : m_checkouts.sandbox().scratch()});
  } else if (baseline().output) {
    for (const std::string& folder : baseline().output->folders)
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
  return read_run(std::move(finished), spec(), baseline().units);
}

Attempt<Run> CommandWorkload::run_once(const Version& version, Seed seed, Side side, bool warm_up) {
  return measured(arbor::run(bench_job(version, seed, side, warm_up ? Access::warm_up : Access::throwaway)))
      .map_error([&](const Failure& failure) { return m_commands.blame(failure); });
}

std::optional<Run> CommandWorkload::run_with_stops(const Version& version, Seed seed, const Stops& stops) {
  if (!m_checkouts.sandbox().confines()) return std::nullopt;
  Process process(bench_job(version, seed, Side::incumbent));
  for (bool stops_it = true; stops_it && process.advance(stops.after); stops_it = stops.repeats)
    pause_for(stops.seconds);
  auto run = measured(process.finish());
  return run ? std::optional(std::move(*run)) : std::nullopt;
}

std::optional<Finished> CommandWorkload::run_first_calls(const Version& version, Seed seed, Side side,
                                                         const std::string& tool, const Strings& changed) {
  Call bench = call("bench", spec().workload.command, version, seed);
  bench.side = side;
  const auto job = first_call_job(m_commands, bench, tool, changed);
  if (!job) return std::nullopt;
  Finished finished = arbor::run(*job);
  if (job->environment.contains("ARBOR_CALL_LOG")) finished.out = std::exchange(finished.artifact, "");
  return finished;
}

bool CommandWorkload::can_lockstep() const {
  // With the host's network, the two sides could meet at one port. Without mounts, they have one folder.
  return m_checkouts.sandbox().has_mounts() && !spec().sandbox.network;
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
  return finished_profile(profile_bench(m_commands, version), spec());
}

bool CommandWorkload::ignores_editable_code(const Version& original) {
  const Build& build = *original.build;
  Strings paths = editable_files(original);
  if (paths.empty()) return false;
  const auto is_left_out = [&](const std::string& path) {
    return RE2::PartialMatch(path, R"(\.(c|cc|cpp|cxx)$)") && !build.compilation.sources.contains(path) &&
           m_commands.repository()
               .mentions(original.candidate.tree, fs::path(path).filename().string() + "\"")
               .empty();  // not included
  };
  if (!build.compilation.sources.empty() && paths.size() < 100 && std::ranges::all_of(paths, is_left_out)) return true;

  const Seed seed = draw_seed();
  budget().count_run();
  Job job = bench_job(original, seed, Side::candidate);
  job.arguments = {"/bin/sh", "-c", "xargs -0 rm -f -- && exec /bin/sh -c \"$1\"", "sh", spec().workload.command};
  job.input = removable_files(original);
  job.seconds = std::min(job.seconds, 2 + 3 * baseline().run_seconds);
  const auto without = measured(arbor::run(job));
  if (!without || speaks_of_missing_files(without->errors)) return false;
  if (baseline().same_output) {
    const auto with = run(original, seed, Side::incumbent, false);
    if (!with || output_comparer(spec(), baseline()).difference(*with, *without)) return false;
  }
  return !meets_planted_delay(original);
}

// Without its files, a benchmark may load an installed copy, or hide its child's failure.
bool CommandWorkload::meets_planted_delay(const Version& original) {
  constexpr double k_delay = 0.5;
  FileContents files;
  for (const SourceFile& file : editable_sources(m_commands.repository(), spec(), original.candidate)) {
    if (const Plant slow{.harm = Harm::slowdown, .seconds = 2 * (k_delay + baseline().run_seconds)};
        can_plant(file, slow))
      files[file.path] = planted(file, {slow});
  }
  if (files.empty()) return false;
  const auto slowed = build(with_planted(m_commands.repository(), original.candidate, files), original);
  if (!slowed) return false;
  budget().count_run();
  Job job = bench_job(with_fault(*slowed, k_first_fault), draw_seed(), Side::candidate);
  job.seconds = std::min(job.seconds, 2 * baseline().run_seconds + k_delay);
  return arbor::run(job).ending == Ending::timed_out;
}

}  // namespace arbor
