#include "workload/server/server_workload.h"

#include <algorithm>

#include "stats/limits.h"
#include "workload/profiler.h"

namespace arbor {

ServerWorkload::ServerWorkload(const Spec& spec, const Repository& repository, const fs::path& folder, Meter& meter,
                               const Baseline& baseline, std::map<std::string, bool>& knob_rebuilds)
    : CommandWorkload(spec, repository, folder, meter, baseline, knob_rebuilds),
      m_questions(spec.load),
      m_pool(workshop(), baseline, m_questions),
      m_accuracy(workshop(), baseline, m_pool),
      m_audit(spec, m_questions, m_accuracy) {}

Attempt<Version> ServerWorkload::build_original(const BaseRevision& revision, Strings& warnings) {
  auto original = CommandWorkload::build_original(revision, warnings);
  if (!server_reads("ARBOR_PORT", revision.tree))
    warnings.emplace_back("command under [serve] does not name $ARBOR_PORT, which is where the server must listen");
  if (original) m_original = *original;
  return original;
}

bool ServerWorkload::server_reads(const std::string& variable, const std::string& tree) const {
  const Spec& spec = workshop().spec;
  if (contains(spec.serve->command, variable)) return true;
  Strings mentions = workshop().repository.mentions(tree, variable);
  std::erase(mentions, spec.file);
  return !mentions.empty();
}

// With no overlays, a server runs in a copy that the next command of its side would write over.
void ServerWorkload::clear_the_way() {
  if (workshop().checkouts.sandbox().has_overlays()) return;
  for (const Side side : {Side::incumbent, Side::candidate}) m_pool.stop(side);
}

Attempt<Version> ServerWorkload::build(const Candidate& candidate, const Version& from) {
  clear_the_way();
  return CommandWorkload::build(candidate, from);
}

std::optional<Failure> ServerWorkload::check(const Version& version, Seed seed) {
  const Spec& spec = workshop().spec;
  const auto result = m_accuracy.measure(version, Side::candidate, m_original);
  if (!result) return result.error();
  if (version.candidate != m_original.candidate) {
    Objective accuracy = spec.objective;
    std::erase_if(accuracy.limits, [](const Limit& limit) { return limit.metric != "accuracy"; });
    const Strings broken = broken_limits({{"accuracy", result->accuracy}}, accuracy, baseline());
    if (!broken.empty()) return Failure{Reason::limit_broken, join(broken, "; ")};
    if (!result->damage.empty()) return Failure{Reason::wrong_output, result->damage};
  }
  if (!spec.target.has_check()) return std::nullopt;
  const Call check = call("check", spec.target.check, version, seed);
  return m_pool.use(version, Side::candidate, [&](RunningServer& own) {
    return own.server->failure_beside(own.server->run_beside(workshop().commands.job(check)), check.name);
  });
}

Attempt<Run> ServerWorkload::run(const Version& version, Seed seed, Side side, bool /*warm_up*/) {
  renew(side);
  return load(version, seed, side, workshop().spec.load.concurrency);
}

void ServerWorkload::renew(Side side) {
  if (side == Side::incumbent) m_pool.renew_seed();
  if (m_pool.running(side) != nullptr && m_pool.running(side)->was_timed) m_pool.stop(side);
}

bool ServerWorkload::is_up(const Version& version, Side side) const {
  return m_pool.running(side) != nullptr && m_pool.running(side)->version.candidate == version.candidate;
}

Attempt<Run> ServerWorkload::load(const Version& version, Seed seed, Side side, int64_t concurrency) {
  const Spec& spec = workshop().spec;
  const auto accuracy = m_accuracy.measure(version, side, m_original);
  if (!accuracy) return tl::unexpected(accuracy.error());
  const bool is_usual = concurrency == spec.load.concurrency;
  const LoadSpec load = is_usual ? spec.load : spec.load.at(concurrency);
  const Questions questions = m_questions.make(load, seed);
  Run run{.accuracy_seconds = accuracy->seconds};
  Metrics& metrics = run.sample.metrics;
  const auto failure = m_pool.use(version, side, [&](RunningServer& own) -> std::optional<Failure> {
    Process& process = own.server->process();
    process.pause();
    const double cpu_before = process.state().cpu;
    m_pool.begin_timing(side);
    process.resume();
    auto answers = own.server->ask(questions, m_pool.pace(concurrency, static_cast<double>(load.requests) /
                                                                           static_cast<double>(spec.load.requests)));
    if (!answers) return answers.error();
    process.pause();
    metrics = serving_metrics(*answers, load, own.gpus.size(), spec.needed_metrics());
    metrics["peak_memory"] = process.state().peak_memory;
    run.sample.cpu = std::max(process.state().cpu - cpu_before, 0.0);
    run.start_seconds = own.start_seconds;
    if (is_usual) m_audit.remember(version.candidate, seed, std::move(*answers));
    return std::nullopt;
  });
  if (failure) return tl::unexpected(*failure);
  metrics["time"] = run.sample.wall = metrics.at("duration");
  metrics["accuracy"] = accuracy->accuracy;
  for (const auto& [name, value] : metrics) run.units[name] = name.ends_with("_ms") ? "ms" : "";
  run.units["time"] = run.units["duration"] = "s";
  run.units["peak_memory"] = "B";
  return run;
}

double ServerWorkload::accuracy_of(const Version& version) {
  return m_accuracy.measure(version, Side::candidate, m_original).value_or(AccuracyGate::Result{0}).accuracy;
}

std::optional<Failure> ServerWorkload::audit(const Version& incumbent, const Version& candidate) {
  return m_audit.examine(incumbent, candidate);
}

bool ServerWorkload::ignores_editable_code(const Version& original) {
  if (editable_files(original).empty() || !workshop().spec.serve->stop.empty()) return false;
  const Launch without{.wrapper = {"/bin/sh", "-c", "xargs -0 rm -f -- && exec \"$@\"", "sh"},
                       .input = removable_files(original)};
  bool complains = false;
  const auto look = [&](RunningServer& own) {
    complains = speaks_of_missing_files(own.server->process().state().err);
    return std::nullopt;
  };
  return !m_pool.use(original, Side::candidate, look, without) && !complains;
}

Profile ServerWorkload::profile(const Version& version) {
  return finished_profile(profile_live({workshop(), baseline(), m_pool, m_questions, engine_profiler()}, version),
                          workshop().spec);
}

// What an engine traces is its GPU's kernels. On a CPU, sampling shows more and needs no restart.
std::optional<EngineProfiler> ServerWorkload::engine_profiler() {
  for (EngineProfiler profiler :
       gpus().empty() ? std::vector<EngineProfiler>() : workshop().spec.serve->facts.profilers) {
    const auto args = profiler.args.empty() ? Strings() : takes_args() ? flags().spell(profiler.args) : std::nullopt;
    if (!args) continue;
    profiler.args = *args;
    return profiler;
  }
  return std::nullopt;
}

std::string ServerWorkload::help() {
  const Strings& args = workshop().spec.serve->facts.help;
  clear_the_way();
  m_pool.stop(Side::candidate);
  if (!m_pool.fit_together()) m_pool.stop(Side::incumbent);
  const int port = free_port();
  // It starts as a server, since that is what it may turn out to be.
  Job job = m_pool.job_for(m_original, Side::candidate, port, {.args = args}).value();
  // With a stop, a job that has ended would count as having handed over to a server elsewhere.
  const std::string stop = std::exchange(job.stop, "");
  Server server(job, port, *workshop().spec.serve);
  std::ignore = server.await_ready(std::min(30 + 2 * baseline().start_seconds, workshop().meter.seconds_left()));
  const bool has_ended = !server.process().is_running();
  std::string text = has_ended ? server.process().state().out + server.process().state().err : "";
  job.arguments.back() = stop;
  job.seconds = 60;
  if (!stop.empty()) arbor::run(job);
  server.stop();
  return text;
}

}  // namespace arbor
