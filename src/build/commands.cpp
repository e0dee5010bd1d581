#include "build/commands.h"

#include <re2/re2.h>
#include <sys/random.h>

#include <algorithm>

#include "base/error.h"
#include "build/build_cache.h"
#include "build/own_judges.h"

namespace arbor {

Commands::Commands(const Spec& spec, const Repository& repository, const fs::path& folder, Budget& budget,
                   const Baseline& baseline)
    : m_spec(spec),
      m_repository(repository),
      m_checkouts(repository, spec.sandbox, spec.target.roots, folder),
      m_budget(budget),
      m_baseline(baseline) {}

Seed Commands::draw_seed() {
  constexpr size_t k_most_remembered = 4096;  // far more than one comparison draws
  if (m_drawn.size() >= k_most_remembered) m_drawn.clear();
  Seed seed = 0;
  while (seed == 0 || !m_drawn.insert(seed).second) {
    if (getrandom(&seed, sizeof seed, 0) != sizeof seed) throw system_error("draw a seed");
    seed &= INT32_MAX;
  }
  return seed;
}

double Commands::seconds_for(const Call& call) const {
  const Timeouts& timeout = m_spec.target.timeout;
  if (call.name == "setup") return timeout.setup;
  const bool is_check = call.name == "check" || call.name == "accuracy";
  double seconds = call.name == "build" ? timeout.build : is_check ? timeout.check : timeout.bench;
  if (m_baseline.run_seconds == 0) return seconds;
  if (!timeout.chosen && call.name != "build") {
    const double usual = is_check ? m_baseline.check_seconds + m_baseline.accuracy_seconds : m_baseline.run_seconds;
    const double slack = std::clamp(m_budget.seconds_left() / 5, 1.5, 30.0);  // one hang must not end a short campaign
    seconds = std::min(seconds, slack + (call.training ? 100 : 20) * usual);
  }
  return std::min(seconds, std::max(m_budget.seconds_left(), 0.001));
}

Job Commands::job(const Call& call, std::vector<Mount> mounts) {
  const fs::path harness = m_checkouts.named(k_harness).folder;
  if (m_spec.kernel) mounts.push_back({Mount::Kind::read_only, {harness}, m_checkouts.inside(harness)});
  const std::string command = with_own_judges(call.command, m_spec, m_checkouts, mounts);
  Job job = m_checkouts.job(call.checkout, command, call.access, call.side, std::move(mounts), call.privileges);
  Environment& variables = job.environment;
  if (m_spec.kernel) variables["ARBOR_HARNESS"] = m_checkouts.inside(harness);
  for (const auto& [name, value] :
       settings_environment(call.candidate.settings, m_checkouts.inside(call.checkout.training()), call.training)) {
    variables[name] = value;
  }
  const std::string libraries = preloaded_libraries(call.candidate.settings);
  if (!libraries.empty() && call.name != "build") variables["LD_PRELOAD"] = libraries;
  for (const auto& [name, value] : m_spec.all_knobs(call.candidate.knobs)) variables[name] = value;
  if (!call.candidate.fault.empty()) variables["ARBOR_FAULT"] = call.candidate.fault;
  const Seed seed = call.seed == 0 ? draw_seed() : call.seed;
  variables["ARBOR_SEED"] = std::to_string(seed);
  // The size of the environment moves the stack, which can be worth 1%. It varies with the seed.
  variables["ARBOR_PADDING"] = std::string(static_cast<size_t>(seed % 4093), '.');
  job.seconds = seconds_for(call);
  job.collect_bytes = m_spec.sandbox.output;
  // A leak should be stopped well before the machine suffers from it.
  if (call.name == "bench" && !m_spec.sandbox.memory && m_baseline.run_seconds > 0) {
    job.memory = std::clamp(16 * m_baseline.metrics.at("peak_memory"), job.memory / 3, job.memory);
  }
  if (call.name == "bench") job.collect = m_spec.target.results;
  return job;
}

Failure Commands::blame(Failure failure) const {
  const bool says_so = contains(failure.log, "No space left on device") || contains(failure.log, "quota exceeded");
  Strings folders = m_spec.sandbox.writable;
  folders.push_back(m_checkouts.named(BuildCache::k_seed).folder);
  for (const std::string& folder : folders) {
    // A compiler that ran out of space has usually removed its partial output again.
    std::error_code unknown;
    if (fs::space(folder, unknown).available < (says_so ? 1'000'000'000U : 100'000U))
      throw system_error("write to " + folder, ENOSPC);
  }
  if (failure.reason == Reason::timed_out && m_budget.seconds_left() <= 0 && m_baseline.run_seconds > 0) {
    return {Reason::out_of_budget,
            "the time ran out while " + failure.detail.substr(0, failure.detail.find(' ')) + " was running"};
  }
  static const RE2 refused("(?i)permission denied|EACCES|cannot remove the old|operation not permitted");
  if (m_checkouts.sandbox().confinement() == Confinement::landlock && RE2::PartialMatch(failure.log, refused)) {
    failure.detail += fmt::format(
        ". Under Landlock a command runs in a copy, and cannot read the sources in {} or of `packages`: use relative "
        "paths, and let "
        "Python keep the PYTHONPATH that it is given. It cannot change installed packages, or files that were already "
        "in /tmp. "
        "`caches` or `writable` under [sandbox] opens a folder",
        m_repository.root().string());
  }
  return failure;
}

std::optional<Failure> Commands::failure(const Finished& finished, const Call& call, Reason reason) const {
  const auto failed = failure_of(finished, call.name, reason);
  return failed ? std::optional(blame(*failed)) : std::nullopt;
}

}  // namespace arbor
