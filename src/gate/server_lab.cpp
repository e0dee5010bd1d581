#include "gate/server_lab.h"

#include <algorithm>

#include "gate/limits.h"
#include "gate/profiler.h"

namespace arbor {
namespace {

constexpr size_t k_most_remembered_runs = 24;
constexpr size_t k_most_remembered_answers = 64;  // of each
constexpr size_t k_most_asked_again = 24;
// Random words leave a model far less sure of the next than prose does, so the same drift costs more there.
constexpr double k_leeway_under_load = 5;

bool starts_with_text(const Completion& answer) {
  return answer.chunks.front().end > 0;
}

}  // namespace

ServerLab::ServerLab(const Spec& spec, const Repository& repository, const fs::path& folder, Meter& meter,
                     const Baseline& baseline, std::map<std::string, bool>& knob_rebuilds)
    : SandboxLab(spec, repository, folder, meter, baseline, knob_rebuilds),
      m_questions(spec.load),
      m_pool(workshop(), baseline, m_questions),
      m_accuracy(workshop(), baseline, m_pool) {}

Attempt<Version> ServerLab::build_original(const Footing& footing, Strings& warnings) {
  auto original = SandboxLab::build_original(footing, warnings);
  if (!server_reads("ARBOR_PORT", footing.tree))
    warnings.emplace_back("command under [serve] does not name $ARBOR_PORT, which is where the server must listen");
  if (original) m_original = *original;
  return original;
}

bool ServerLab::server_reads(const std::string& variable, const std::string& tree) const {
  const Spec& spec = workshop().spec;
  Strings mentions = workshop().repository.mentions(tree, variable);
  std::erase(mentions, spec.file);
  return contains(spec.serve->command, variable) || !mentions.empty();
}

// With no overlays, a server runs in a copy that the next command of its side would write over.
void ServerLab::clear_the_way() {
  if (workshop().checkouts.sandbox().has_overlays()) return;
  for (const Side side : {Side::incumbent, Side::candidate}) m_pool.stop(side);
}

Attempt<Version> ServerLab::build(const Candidate& candidate, const Version& from) {
  clear_the_way();
  return SandboxLab::build(candidate, from);
}

std::optional<Failure> ServerLab::check(const Version& version, Seed seed) {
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
  const Call check = call("check", spec.target.check, version, seed);
  if (check.command.empty() || check.command == "true") return std::nullopt;
  return m_pool.use(version, Side::candidate, [&](Resident& own) {
    return failure_of(own.server->run_beside(workshop().commands.job(check)), check.name, Reason::check_failed);
  });
}

Attempt<Run> ServerLab::run(const Version& version, Seed seed, Side side, bool /*warm_up*/) {
  renew(side);
  return load(version, seed, side, workshop().spec.load.concurrency);
}

void ServerLab::renew(Side side) {
  if (m_pool.resident(side) != nullptr && m_pool.resident(side)->was_timed) m_pool.stop(side);
}

bool ServerLab::is_up(const Version& version, Side side) const {
  return m_pool.resident(side) != nullptr && m_pool.resident(side)->version.candidate == version.candidate;
}

Attempt<Run> ServerLab::load(const Version& version, Seed seed, Side side, int64_t concurrency) {
  const Spec& spec = workshop().spec;
  const auto accuracy = m_accuracy.measure(version, side, m_original);
  if (!accuracy) return tl::unexpected(accuracy.error());
  const bool is_usual = concurrency == spec.load.concurrency;
  const LoadSpec load = is_usual ? spec.load : spec.load.at(concurrency);
  const Questions questions = m_questions.make(load, seed);
  Run run{.accuracy_seconds = accuracy->seconds};
  Metrics& metrics = run.sample.metrics;
  const auto failure = m_pool.use(version, side, [&](Resident& own) -> std::optional<Failure> {
    Process& process = own.server->process();
    process.pause();
    const double cpu_before = process.state().cpu;
    process.resume();
    own.was_timed = true;
    const double size = std::max(1.0, static_cast<double>(load.requests) / static_cast<double>(spec.load.requests));
    auto answers = own.server->ask(questions, concurrency, size * m_pool.seconds_for_run(version));
    if (!answers) return answers.error();
    process.pause();
    metrics = serving_metrics(*answers, load, own.gpus.size(), spec.needed_metrics());
    metrics["peak_memory"] = process.state().peak_memory;
    run.sample.cpu = std::max(process.state().cpu - cpu_before, 0.0);
    run.start_seconds = own.start_seconds;
    if (is_usual) remember({version.candidate, seed, std::move(*answers)});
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

void ServerLab::remember(Timed timed) {
  // Which ones is up to the seed, so that a server cannot know the requests that will be looked at.
  const size_t count = timed.answers.size();
  for (size_t i = 0; count > k_most_remembered_answers && i < count; ++i) {
    if ((i + static_cast<size_t>(timed.seed)) % (count / k_most_remembered_answers) != 0) timed.answers[i] = {};
  }
  m_timed.push_back(std::move(timed));
  if (m_timed.size() > k_most_remembered_runs) m_timed.pop_front();
}

// The accuracy gate's prompts are fixed, and a server could tell them from the load. These answers were the load's.
std::optional<Failure> ServerLab::audit(const Version& incumbent, const Version& candidate) {
  const Spec& spec = workshop().spec;
  Agreement agreement;
  Questions disputed;
  std::vector<const Completion*> disputed_answers;
  int pairs = 0;
  int stalling = 0;
  for (const Timed& own : m_timed) {
    const auto is_twin = [&](const Timed& other) {
      return other.seed == own.seed && other.candidate == incumbent.candidate;
    };
    const auto twin = std::ranges::find_if(m_timed, is_twin);
    if (own.candidate != candidate.candidate || twin == m_timed.end()) continue;
    const Questions questions = m_questions.make(spec.load, own.seed);
    for (size_t i = 0; i < questions.size() && disputed.size() < k_most_asked_again; ++i) {
      const Completion& answer = own.answers[i];
      if (answer.chunks.empty()) continue;
      ++pairs;
      stalling += starts_with_text(twin->answers[i]) && !starts_with_text(answer) ? 1 : 0;
      if (answer.text == twin->answers[i].text) {
        agreement.add(twin->answers[i], answer);
      } else {
        disputed.push_back(questions[i]);
        disputed_answers.push_back(&answer);
      }
    }
  }
  if (2 * stalling > pairs && contains(join(spec.needed_metrics(), " "), "ttft"))
    return Failure{Reason::implausible, "its answers begin with an empty chunk, which stops the clock of TTFT"};
  const double allowed = k_leeway_under_load * m_accuracy.allowed_loss();
  if (disputed.empty() || allowed >= 1) return std::nullopt;
  const auto references = m_accuracy.ask_with_odds(disputed, incumbent, Side::incumbent);
  if (!references)
    return Failure{references.error().reason == Reason::out_of_budget ? Reason::out_of_budget : Reason::voided,
                   "its timed answers could not be checked: " + references.error().detail};
  for (size_t i = 0; i < disputed.size(); ++i) agreement.add((*references)[i], *disputed_answers[i]);
  const auto damage = agreement.damage(allowed);
  return damage ? std::optional(Failure{Reason::wrong_output, "under load, " + *damage}) : std::nullopt;
}

bool ServerLab::ignores_editable_code(const Version& original) {
  if (editable_files(original).empty() || !workshop().spec.serve->stop.empty()) return false;
  const Launch without{.wrapper = {"/bin/sh", "-c", "xargs -0 rm -f -- && exec \"$@\"", "sh"},
                       .input = removable_files(original)};
  bool complains = false;
  const auto look = [&](Resident& own) {
    complains = speaks_of_missing_files(own.server->process().state().err);
    return std::nullopt;
  };
  return !m_pool.use(original, Side::candidate, look, without) && !complains;
}

Profile ServerLab::profile(const Version& version) {
  return finished_profile(profile_live({workshop(), baseline(), m_pool, m_questions, engine_profiler()}, version),
                          workshop().spec);
}

// What an engine traces is its GPU's kernels. On a CPU, sampling shows more and needs no restart.
std::optional<EngineProfiler> ServerLab::engine_profiler() {
  for (EngineProfiler profiler :
       gpus().empty() ? std::vector<EngineProfiler>() : workshop().spec.serve->facts.profilers) {
    const auto args = profiler.args.empty() ? Strings() : takes_args() ? flags()->spell(profiler.args) : std::nullopt;
    if (!args) continue;
    profiler.args = *args;
    return profiler;
  }
  return std::nullopt;
}

const ServerFlags* ServerLab::flags() {
  if (!m_flags) m_flags.emplace(takes_args() ? help() : "", workshop().spec.serve->command);
  return &*m_flags;
}

std::string ServerLab::help() {
  const Strings& args = workshop().spec.serve->facts.help;
  clear_the_way();
  m_pool.stop(Side::candidate);
  if (!m_pool.fit_together()) m_pool.stop(Side::incumbent);
  const int port = free_port();
  // It starts as a server, since that is what it may turn out to be.
  Server server(m_pool.job_for(m_original, Side::candidate, port, {.args = args}).value(), port,
                *workshop().spec.serve);
  std::ignore = server.await_ready(std::min(30 + 2 * baseline().start_seconds, workshop().meter.seconds_left()));
  const bool has_ended = !server.process().is_running();
  std::string text = has_ended ? server.process().state().out + server.process().state().err : "";
  server.stop();
  return text;
}

}  // namespace arbor
