#include "workload/server/server_workload.h"

#include <algorithm>

#include "stats/limits.h"
#include "workload/profiler.h"
#include "workload/server/sweep.h"

namespace arbor {

ServerWorkload::ServerWorkload(const WorkloadSetup& setup)
    : SandboxWorkload(setup),
      m_questions(load_of(setup.spec)),
      m_pool(m_commands, baseline(), m_questions),
      m_accuracy(m_commands, m_pool),
      m_audit(setup.spec, m_questions, m_accuracy) {}

Attempt<Original> ServerWorkload::build_original(const BaseRevision& revision) {
  auto original = SandboxWorkload::build_original(revision);
  if (!original) return original;
  m_original = original->version;
  if (!server_reads("ARBOR_PORT"))
    original->warnings.emplace_back(
        "command under [serve] does not name $ARBOR_PORT, which is where the server must listen");
  original->gpus = m_pool.gpus();
  original->takes_args = server_reads("ARBOR_ARGS");
  original->repeats_prompts = m_questions.repeats(load_of(spec()));
  return original;
}

bool ServerWorkload::server_reads(const std::string& variable) const {
  if (contains(serve_of(spec()).command, variable)) return true;
  Strings mentions = m_commands.repository().mentions(m_original.candidate.tree, variable);
  std::erase(mentions, spec().file);
  return !mentions.empty();
}

// With no overlays, a server runs in a copy that the next command of its side would write over.
void ServerWorkload::clear_the_way() {
  if (m_checkouts.sandbox().has_overlays()) return;
  for (const Side side : {Side::incumbent, Side::candidate}) m_pool.stop(side);
}

Attempt<Version> ServerWorkload::build(const Candidate& candidate, const Version& from) {
  clear_the_way();
  return SandboxWorkload::build(candidate, from);
}

std::optional<Failure> ServerWorkload::check(const Version& version, Seed seed) {
  const auto result = m_accuracy.measure(version, Side::candidate, m_original);
  if (!result) return result.error();
  if (version.candidate != m_original.candidate) {
    Objective accuracy = spec().objective;
    std::erase_if(accuracy.limits, [](const Limit& limit) { return limit.metric != "accuracy"; });
    const Strings broken = broken_limits({{"accuracy", result->accuracy}}, accuracy, baseline());
    if (!broken.empty()) return Failure{Reason::limit_broken, join(broken, "; ")};
    if (!result->damage.empty()) return Failure{Reason::wrong_output, result->damage};
  }
  if (!spec().target.has_check()) return std::nullopt;
  const Call check = call("check", spec().target.check, version, seed);
  return m_pool.use(version, Side::candidate, [&](RunningServer& own) {
    return own.server->failure_beside(own.server->run_beside(m_commands.job(check)), check.name);
  });
}

Attempt<Run> ServerWorkload::run_once(const Version& version, Seed seed, Side side, bool /*warm_up*/) {
  renew(side);
  return load(version, seed, side, load_of(spec()));
}

void ServerWorkload::renew(Side side) {
  if (side == Side::incumbent) m_pool.renew_seed();
  if (m_pool.running(side) != nullptr && m_pool.running(side)->was_timed) m_pool.stop(side);
}

bool ServerWorkload::is_up(const Version& version, Side side) const {
  return m_pool.running(side) != nullptr && m_pool.running(side)->version.candidate == version.candidate;
}

Attempt<Run> ServerWorkload::load(const Version& version, Seed seed, Side side, const LoadSpec& load) {
  const auto accuracy = m_accuracy.measure(version, side, m_original);
  if (!accuracy) return tl::unexpected(accuracy.error());
  const Questions questions = m_questions.make(load, seed);
  Run run{.accuracy_seconds = accuracy->seconds};
  Metrics& metrics = run.sample.metrics;
  const auto failure = m_pool.use(version, side, [&](RunningServer& own) -> std::optional<Failure> {
    if (auto failed = baseline().can_forget ? own.server->forget_requests() : std::nullopt) {
      if (baseline().run_seconds > 0) return failed;
      baseline().can_forget = false;  // a router in front of the original may lack the route
    }
    Process& process = own.server->process();
    process.pause();
    const double cpu_before = process.state().cpu;
    m_pool.begin_timing(side);
    process.resume();
    auto answers =
        own.server->ask(questions, m_pool.pace(load.concurrency, static_cast<double>(load.requests) /
                                                                     static_cast<double>(load_of(spec()).requests)));
    if (!answers) return answers.error();
    process.pause();
    metrics = serving_metrics(*answers, load, own.gpus.size(), spec().needed_metrics());
    metrics["peak_memory"] = process.state().peak_memory;
    run.sample.cpu = std::max(process.state().cpu - cpu_before, 0.0);
    run.start_seconds = own.start_seconds;
    if (load == load_of(spec())) m_audit.remember(version.candidate, seed, std::move(*answers));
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

tl::expected<RunPair, FailedRun> ServerWorkload::run_pair(const Version& incumbent, const Version& candidate,
                                                          const PairPlan& plan) {
  return run_starts(*this, *this, incumbent, candidate, plan);
}

Sweep ServerWorkload::sweep(const Version& incumbent, const Version& candidate, const Pairs& usual) {
  return sweep_concurrencies(*this, *this, incumbent, candidate, usual);
}

void ServerWorkload::annotate(const Version& version, Verdict& verdict) {
  if (const auto result = m_accuracy.measure(version, Side::candidate, m_original))
    verdict.metrics.emplace("accuracy", result->accuracy);
}

Strings ServerWorkload::review_baseline(const Version& /*original*/) {
  const LoadSpec& load = load_of(spec());
  Strings warnings;
  if (contains(join(baseline().broken_limits, ""), "accuracy is") && serve_of(spec()).accuracy.empty()) {
    warnings.emplace_back(
        "the server does not repeat its own greedy answers closely enough. Set a lower limit on "
        "accuracy, or a command of your own in accuracy under [serve]");
  }
  const double counted = baseline().metrics.at("total_input_tokens") / static_cast<double>(load.requests);
  if (load.dataset.empty() && counted > 0 &&
      std::abs(counted - static_cast<double>(load.input_tokens)) > 4 + counted / 5) {
    warnings.push_back(fmt::format("a prompt of {} comes to {:.0f} tokens for this server. Scale input_tokens to suit",
                                   count_of(load.input_tokens, "word"), counted));
  }
  return warnings;
}

std::optional<Failure> ServerWorkload::audit(const Version& incumbent, const Version& candidate) {
  return m_audit.examine(incumbent, candidate);
}

bool ServerWorkload::ignores_editable_code(const Version& original) {
  if (editable_files(original).empty() || !serve_of(spec()).stop.empty()) return false;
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
  return finished_profile(profile_live(m_commands, m_pool, m_questions, engine_profiler(), version), spec());
}

// What an engine traces is its GPU's kernels. On a CPU, sampling shows more and needs no restart.
std::optional<EngineProfiler> ServerWorkload::engine_profiler() {
  for (EngineProfiler profiler :
       m_pool.gpus().empty() ? std::vector<EngineProfiler>() : spec().workload.engine_facts.profilers) {
    const auto args = profiler.args.empty()        ? Strings()
                      : server_reads("ARBOR_ARGS") ? ProgramFlags(help(), spec().workload.command).spell(profiler.args)
                                                   : std::nullopt;
    if (!args) continue;
    profiler.args = *args;
    return profiler;
  }
  return std::nullopt;
}

std::string ServerWorkload::help() {
  if (m_help) return *m_help;
  const Strings& args = spec().workload.engine_facts.help;
  clear_the_way();
  m_pool.stop(Side::candidate);
  if (!m_pool.fit_together()) m_pool.stop(Side::incumbent);
  const int port = free_port();
  // It starts as a server, since that is what it may turn out to be.
  Job job = m_pool.job_for(m_original, Side::candidate, port, {.args = args}).value();
  // With a stop, a job that has ended would count as having handed over to a server elsewhere.
  const std::string stop = std::exchange(job.stop, "");
  Server server(job, port, serve_of(spec()));
  std::ignore = server.await_ready(std::min(30 + 2 * baseline().start_seconds, budget().seconds_left()));
  const bool has_ended = !server.process().is_running();
  m_help = has_ended ? server.process().state().out + server.process().state().err : "";
  job.arguments.back() = stop;
  job.seconds = 60;
  if (!stop.empty()) arbor::run(job);
  server.stop();
  return *m_help;
}

}  // namespace arbor
