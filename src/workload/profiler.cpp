#include "workload/profiler.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/resources.h"
#include "profile/ranking.h"
#include "profile/readers.h"
#include "profile/samples.h"

namespace arbor {
namespace {

constexpr size_t k_most_bottlenecks = 200;
constexpr double k_wanted_samples = 1500;
constexpr int k_usual_repeats = 15;
constexpr int k_most_repeats = 100;  // of a run so short that those give under 1,000 samples
constexpr double k_seconds_of_1000_samples = 0.5;
constexpr double k_seconds_of_repeats = 4;

class Profiler {
 public:
  Profiler(Commands& commands, const Version& version)
      : m_commands(commands),
        m_baseline(commands.baseline()),
        m_call{"profile",         commands.spec().workload.command,
               version.candidate, commands.checkouts().named(version.build->checkout),
               Access::throwaway, Side::incumbent},
        m_file(commands.checkouts().sandbox().scratch() / "profile") {}

  Profile by_command() {
    m_call.command = m_commands.spec().target.profile;
    Job job = m_commands.job(m_call);
    job.environment["ARBOR_PROFILE"] = m_file;
    m_commands.budget().count_run();
    return collected_profile(collect(job), "the profile command", m_commands);
  }

  Profile by_sampling() {
    std::string samples;
    double system_share = 0;
    double seconds = 0;
    // A specialist is sent after a few percent, which one short run cannot show.
    const auto locate = [&](const fs::path& path) { return m_commands.checkouts().outside(m_call.checkout, path); };
    double wanted = m_commands.spec().team.writes_code() ? 2 : 0;
    const auto failure = repeat(wanted, [&](int runs) {
      Job job = m_commands.job(m_call);
      Baseline shortened = m_baseline;  // by the keeps so far
      shortened.cpu_seconds *= m_commands.budget().run_seconds() / m_baseline.run_seconds;
      job.sample_interval = sample_interval_for(shortened);
      Finished finished = run(job);
      samples += finished.artifact;
      system_share += (finished.system / std::max(finished.cpu, 1e-9) - system_share) / (runs + 1);
      seconds += (finished.cpu - seconds) / (runs + 1);
      // Of a Python program's native samples, only the groups are used.
      if (runs == 0 && wanted > 0 && is_mostly_python(rank_samples(samples, locate, 0, project_files(m_commands))))
        wanted = 0.2;
      return finished;
    });
    if (failure) return unavailable_profile(failure->detail);
    Profile native = rank_samples(samples, locate, system_share, project_files(m_commands));
    native.seconds = seconds;
    const bool runs_python = native.groups.contains("python") && native.groups.at("python") >= 0.02;
    return runs_python ? by_py_spy(native) : native;
  }

 private:
  // Runs once, and then until `wanted` seconds of CPU time are sampled, as far as that is cheap.
  std::optional<Failure> repeat(const double& wanted, const std::function<Finished(int runs)>& run_once) {
    Budget& budget = m_commands.budget();
    const double until = budget.now() + k_seconds_of_repeats;
    double sampled = 0;
    const auto wants_more = [&](int runs) {
      return sampled < wanted && runs < (sampled < k_seconds_of_1000_samples ? k_most_repeats : k_usual_repeats) &&
             budget.now() < until && budget.affords(200 + 10 * int64_t{runs}, 20);
    };
    for (int runs = 0; runs == 0 || wants_more(runs); ++runs) {
      budget.count_run();
      const Finished finished = run_once(runs);
      if (auto failure = m_commands.failure(finished, m_call, Reason::bench_failed)) return failure;
      sampled += finished.cpu;
    }
    return std::nullopt;
  }

  Profile by_py_spy(Profile native) {
    const fs::path program = find_py_spy(native);
    if (program.empty() || !m_commands.budget().affords(1, m_baseline.run_seconds)) return native;
    Checkouts& checkouts = m_commands.checkouts();
    const fs::path start = checkouts.named("py-spy-start").folder;
    write_file(start / "sitecustomize.py", resources().at("src/workload/await_profiler.py"));
    write_file(start / "arbor-watch", resources().at("arbor-watch"), true);  // which keeps it on PYTHONPATH
    const int rate = static_cast<int>(std::clamp(k_wanted_samples / native.seconds, 20.0, 500.0));
    Finished all;
    repeat(m_commands.spec().team.writes_code() ? 2 : 0.5, [&](int /*runs*/) {
      Job job = m_commands.job(m_call, {{Mount::Kind::read_only, {program}, checkouts.inside(program)},
                                        {Mount::Kind::read_only, {start}, checkouts.inside(start)}});
      job.environment["ARBOR_PYTHON_FIRST"] = checkouts.inside(start);
      job.environment["LD_PRELOAD"] =
          trim(job.environment["LD_PRELOAD"] + " " + (checkouts.inside(start) / "arbor-watch").string());
      job.environment["ARBOR_PROFILE"] = m_file;
      job.arguments.insert(job.arguments.begin(),
                           {checkouts.inside(program), "record", "--subprocesses", "--full-filenames", "--format",
                            "raw", "--rate", std::to_string(rate), "--output", m_file, "--"});
      Finished finished = collect(job);
      all.collected = all.collected || finished.collected;
      all.artifact += finished.artifact;
      finished.cpu = native.seconds;  // without py-spy's own
      return finished;
    });
    return with_python_names(native, collected_profile(all, "py-spy", m_commands));
  }

  Finished collect(Job job) {
    job.collect = m_file;
    job.collect_bytes = k_largest_profile;
    return run(job);
  }

  Commands& m_commands;
  const Baseline& m_baseline;
  Call m_call;
  fs::path m_file;
};

}  // namespace

Profile profile_bench(Commands& commands, const Version& version) {
  Profiler profiler(commands, version);
  return commands.spec().target.profile.empty() ? profiler.by_sampling() : profiler.by_command();
}

Profile unavailable_profile(const std::string& why) {
  return {.diagnosis = "There is no profile: " + why};
}

ProjectFiles project_files(Commands& commands) {
  return {commands.checkouts().root(),
          [&spec = commands.spec()](const std::string& path) { return spec.is_editable(path); },
          commands.spec().target.roots, commands.spec().workload.stays_up};
}

Profile collected_profile(const Finished& finished, const std::string& source, Commands& commands) {
  if (!finished.collected) {
    const auto failure = failure_of(finished, "profile", Reason::bench_failed);
    return unavailable_profile(failure ? failure->detail : source + " did not write to $ARBOR_PROFILE");
  }
  auto profile = read_profile(finished.artifact, project_files(commands));
  if (!profile) return unavailable_profile(fmt::format("what {} wrote cannot be read: {}", source, profile.error()));
  profile->source = source;
  return *profile;
}

double sample_interval_for(const Baseline& baseline) {
  return std::clamp(baseline.cpu_seconds / k_wanted_samples, 0.0005, 0.02);
}

bool is_mostly_python(const Profile& native) {
  return native.groups.contains("python") && native.groups.at("python") >= 0.2;
}

fs::path find_py_spy(Profile& native) {
  const fs::path beside = fs::read_symlink("/proc/self/exe").parent_path() / "../.tools/bin";
  fs::path program =
      find_program("py-spy", fmt::format("{}:{}", beside.lexically_normal().string(), environment_value("PATH")));
  if (program.empty()) native.diagnosis += " To see Python's functions, install py-spy (pip install py-spy).";
  return program;
}

Profile with_python_names(Profile native, Profile python) {
  if (python.bottlenecks.empty()) return native;
  // Where the time is in libraries, the Python that calls them is still what a patch can change.
  if (!is_mostly_python(native)) {
    native.by_source = python.bottlenecks;
    native.calls = python.calls;
    native.harness = python.harness;
    native.diagnosis = diagnose(native);
    return native;
  }
  python.groups = native.groups;
  python.libraries = native.libraries;
  python.seconds = native.seconds;
  python.diagnosis = diagnose(python);
  return python;
}

Profile finished_profile(Profile profile, const Spec& spec) {
  profile.command = spec.target.profile;
  for (auto* functions : {&profile.bottlenecks, &profile.by_source}) {
    size_t place = 0;
    std::erase_if(*functions, [&](const Bottleneck& function) {
      return place++ >= k_most_bottlenecks && (function.inclusive < 0.01 || place > 5 * k_most_bottlenecks);
    });
  }
  return profile;
}

}  // namespace arbor
