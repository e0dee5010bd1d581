#include "workload/profiler.h"

#include <fmt/core.h>

#include <algorithm>

#include "profile/ranking.h"
#include "profile/readers.h"
#include "profile/samples.h"

namespace arbor {
namespace {

constexpr size_t k_most_bottlenecks = 200;
constexpr double k_wanted_samples = 1500;
constexpr int k_most_repeats = 15;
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
    return read_from(job, "the profile command");
  }

  Profile by_sampling() {
    std::string samples;
    double system_share = 0;
    Budget& budget = m_commands.budget();
    const double until = budget.now() + k_seconds_of_repeats;
    // A specialist is sent after a few percent, which one short run cannot show.
    const auto wants_more = [&](int runs) {
      return m_commands.spec().team.writes_code() && runs < k_most_repeats && runs * m_baseline.cpu_seconds < 2 &&
             budget.now() < until && budget.affords(200, 60);
    };
    for (int runs = 0; runs == 0 || wants_more(runs); ++runs) {
      Job job = m_commands.job(m_call);
      job.sample_interval = sample_interval_for(m_baseline);
      budget.count_run();
      const Finished finished = run(job);
      if (const auto failure = m_commands.failure(finished, m_call, Reason::bench_failed))
        return unavailable_profile(failure->detail);
      samples += finished.artifact;
      system_share += (finished.system / std::max(finished.cpu, 1e-9) - system_share) / (runs + 1);
    }
    const auto locate = [&](const fs::path& path) { return m_commands.checkouts().outside(m_call.checkout, path); };
    Profile native = rank_samples(samples, locate, system_share);
    return is_mostly_python(native) ? by_py_spy(native) : native;
  }

 private:
  Profile read_from(Job job, const std::string& source) {
    job.collect = m_file;
    job.collect_bytes = k_largest_profile;
    m_commands.budget().count_run();
    return collected_profile(run(job), source);
  }

  Profile by_py_spy(Profile native) {
    const fs::path program = find_py_spy(native);
    if (program.empty() || !m_commands.budget().affords(1, m_baseline.run_seconds)) return native;
    const fs::path inside = m_commands.checkouts().inside(program);
    Job job = m_commands.job(m_call, {{Mount::Kind::read_only, {program}, inside}});
    const int rate = static_cast<int>(std::clamp(k_wanted_samples / m_baseline.cpu_seconds, 20.0, 300.0));
    job.arguments.insert(job.arguments.begin(), {inside, "record", "--subprocesses", "--nolineno", "--format", "raw",
                                                 "--rate", std::to_string(rate), "--output", m_file, "--"});
    return with_python_names(native, read_from(job, "py-spy"));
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

Profile collected_profile(const Finished& finished, const std::string& source) {
  if (!finished.collected) {
    const auto failure = failure_of(finished, "profile", Reason::bench_failed);
    return unavailable_profile(failure ? failure->detail : source + " did not write to $ARBOR_PROFILE");
  }
  auto profile = read_profile(finished.artifact);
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
    native.by_python = true;
    return native;
  }
  python.groups = native.groups;
  python.libraries = native.libraries;
  python.diagnosis = diagnose(python);
  return python;
}

Profile finished_profile(Profile profile, const Spec& spec) {
  profile.command = spec.target.profile;
  for (auto* ranked : {&profile.bottlenecks, &profile.by_source})
    ranked->resize(std::min(ranked->size(), k_most_bottlenecks));
  return profile;
}

}  // namespace arbor
