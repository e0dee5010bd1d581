#include "workload/server/server_pool.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "build/build_cache.h"
#include "exec/hardware.h"
#include "store/codec.h"

namespace arbor {
namespace {

constexpr double k_seconds_to_release = 120;
constexpr size_t k_most_prepared = 3;  // kept on disk, as each may be a whole model

Environment variables_for_gpus(const Spec& spec) {
  return allowed_environment(host_environment(), spec.sandbox.env, false);
}

void prune(const fs::path& folder) {
  std::vector<fs::path> made(fs::directory_iterator{folder}, {});
  std::ranges::sort(made, std::greater(), [](const fs::path& path) { return fs::last_write_time(path); });
  for (size_t i = k_most_prepared; i < made.size(); ++i) remove_tree(made[i]);
}

}  // namespace

ServerPool::ServerPool(Commands& commands, Baseline& baseline, const QuestionMaker& questions)
    : m_commands(commands),
      m_baseline(baseline),
      m_questions(questions),
      m_gpus(variables_for_gpus(commands.spec())),
      m_seed(commands.draw_seed()) {
  if (const auto wanted = serve_of(commands.spec()).gpus; wanted && *wanted > std::ssize(gpus())) {
    throw Error(Fault::machine,
                "gpus under [serve] is {}, but nvidia-smi and amd-smi show {} that this user can have. "
                "Free some, or lower it",
                *wanted, gpus().size());
  }
}

const RunningServer* ServerPool::running(Side side) const {
  const auto found = m_running.find(side);
  return found == m_running.end() ? nullptr : &found->second;
}

bool ServerPool::fit_together() const {
  // A container has one name; without mounts, both sides would have one folder.
  if (!serve_of(m_commands.spec()).stop.empty() || !m_commands.checkouts().sandbox().has_mounts() ||
      m_have_fitted == false)
    return false;
  const double missing = 2 - static_cast<double>(m_running.size());
  size_t needed = 0;
  for (const auto& [side, count] : m_latest_needs) needed += count * 2 / m_latest_needs.size();  // one stands for both
  return (gpus().empty() || std::max<size_t>(needed, 2) <= gpus().size()) &&
         1.25 * missing * m_largest_memory < available_memory();
}

std::optional<Failure> ServerPool::use(const Version& version, Side side, const Work& work,
                                       const std::optional<Launch>& launch) {
  if (launch || (running(side) != nullptr && running(side)->version.candidate != version.candidate)) stop(side);
  if (running(side) == nullptr && !fit_together()) stop(other_than(side));
  const bool started_together = running(side) != nullptr && !running(side)->is_warm;
  std::optional<Failure> failure = attempt(version, side, work, launch);
  if (failure && started_together && m_has_failed_to_start && outcome_of(failure->reason) == Outcome::crashed) {
    failure = attempt(version, side, work, launch);
    m_starts_apart = m_starts_apart || !failure;
  }
  const bool had_company = running(other_than(side)) != nullptr;
  if (!failure && had_company) m_have_fitted = true;

  // What the other server held may be what this one lacked: memory, a GPU, or a port or lock of their own.
  const bool may_be_crowded =
      failure && had_company && outcome_of(failure->reason) == Outcome::crashed &&
      (failure->reason == Reason::out_of_memory || (m_has_failed_to_start && (!m_have_fitted || !gpus().empty())));
  if (!may_be_crowded) return failure;
  stop(other_than(side));
  failure = attempt(version, side, work, launch);
  if (!failure) m_have_fitted = false;
  return failure;
}

std::optional<Failure> ServerPool::attempt(const Version& version, Side side, const Work& work,
                                           const std::optional<Launch>& launch) {
  std::optional<Failure> failure =
      running(side) == nullptr ? start(version, side, launch.value_or(Launch{})) : std::nullopt;
  if (!failure) {
    m_running.at(side).server->process().resume();
    failure = finish_start(side);
  }
  m_has_failed_to_start = failure.has_value();
  if (!failure) {
    RunningServer& own = m_running.at(side);
    failure = work(own);
    own.server->process().pause();
    m_largest_memory = std::max(m_largest_memory, own.server->process().state().peak_memory);
  }
  if (failure || launch) stop(side);
  return failure ? std::optional(m_commands.blame(*failure)) : std::nullopt;
}

void ServerPool::start_together(const Version& incumbent, const Version& candidate) {
  if (!m_baseline.has_dear_starts() || m_starts_apart || m_have_fitted != true || !m_running.empty() ||
      !fit_together() || !is_warmed(incumbent, Side::incumbent) || !is_warmed(candidate, Side::candidate))
    return;
  std::ignore = start(incumbent, Side::incumbent, {});
  std::ignore = start(candidate, Side::candidate, {});
  for (auto& [side, own] : m_running) {
    std::ignore = own.server->await_ready(own.allowed);
    own.server->process().pause();
  }
}

void ServerPool::stop(Side side) {
  auto gone = m_running.extract(side);
  if (!gone) return;
  if (gone.mapped().server) gone.mapped().server->stop();
  gone.mapped().gpus.await_release(k_seconds_to_release);
}

void ServerPool::begin_timing(Side side) {
  RunningServer& own = m_running.at(side);
  own.was_timed = true;
  if (!std::exchange(own.fills_caches, false)) return;
  m_commands.checkouts().seal_caches(side);
  m_sealed.insert(side);
}

bool ServerPool::is_warmed(const Version& version, Side side) const {
  return m_warmed.contains(side) && m_warmed.at(side) == version.candidate;
}

// Only for the same sources, as some caches go by a module's name and would hide a patch to it.
std::optional<Side> ServerPool::donor_of_caches(const Candidate& candidate) const {
  for (const auto& [side, warmed] : m_warmed) {
    if (warmed == candidate && m_sealed.contains(side)) return side;
  }
  const auto built = [](Candidate version) {
    std::erase_if(version.settings, [](const auto& setting) { return !setting.second.rebuild; });
    return version;
  };
  const bool is_alike = m_sealed.contains(Side::incumbent) && built(m_warmed.at(Side::incumbent)) == built(candidate);
  return is_alike ? std::optional(Side::incumbent) : std::nullopt;
}

GpuLease ServerPool::lease_gpus(const Version& version, Side side) {
  const auto known = m_gpus_needed.find(encode(version.candidate));
  const auto count =
      static_cast<size_t>(serve_of(m_commands.spec()).gpus.value_or(known == m_gpus_needed.end() ? 0 : known->second));
  for (const double until = m_commands.budget().now() + m_commands.spec().target.timeout.start;
       m_commands.budget().now() < until;) {
    if (auto lease = m_gpus.lease(count)) return std::move(*lease);
    running(other_than(side)) != nullptr ? stop(other_than(side)) : pause_for(0.5);
  }
  throw Error(Fault::machine,
              "another campaign on this machine holds the GPUs. Wait for it, or give each campaign "
              "its own in CUDA_VISIBLE_DEVICES");
}

std::optional<Failure> ServerPool::start(const Version& version, Side side, const Launch& launch) {
  const ServeSpec& serve = serve_of(m_commands.spec());
  const int port = free_port();
  const bool fills_caches = !is_warmed(version, side);
  Attempt<Job> job = job_for(version, side, port, launch);
  if (!job) return job.error();
  GpuLease lease = lease_gpus(version, side);
  lease.apply_to(job->environment);
  RunningServer& own = m_running[side];
  own.begun = m_commands.budget().now();
  own.version = version;
  own.fills_caches = fills_caches;
  own.gpus = std::move(lease);
  own.server.emplace(*job, port, serve);

  const Timeouts& timeout = m_commands.spec().target.timeout;
  const double slack = std::clamp(m_commands.budget().seconds_left() / 5, 3.0, 60.0);
  const double usual =
      m_baseline.run_seconds > 0 && !timeout.start_chosen ? slack + 20 * m_baseline.start_seconds : INFINITY;
  own.allowed = std::min({timeout.start, usual, seconds_left()});
  return std::nullopt;
}

std::optional<Failure> ServerPool::finish_start(Side side) {
  RunningServer& own = m_running.at(side);
  if (own.is_warm) return std::nullopt;
  std::optional<Failure> failure = own.server->await_ready(own.allowed);
  if (!failure) failure = warm_up(own);
  if (failure) return failure;
  own.is_warm = true;
  own.start_seconds = m_commands.budget().now() - own.begun;
  const std::string version = encode(own.version.candidate);
  if (!serve_of(m_commands.spec()).gpus && !gpus().empty() && !m_gpus_needed.contains(version)) {
    own.gpus.keep_those_in_use();
    m_gpus_needed[version] = own.gpus.size();
  }
  m_latest_needs[side] = own.gpus.size();
  return std::nullopt;
}

// Where starts are quick, little is compiled or captured on first use, and a full round would double a run's cost.
std::optional<Failure> ServerPool::warm_up(RunningServer& running) {
  constexpr size_t k_brief_prompt = 24;
  const LoadSpec load = load_of(m_commands.spec()).one_round();
  Questions questions = m_questions.make(load, m_commands.draw_seed());
  const bool is_brief = m_baseline.runs_per_start == 1;
  for (Question& question : questions) {
    question.tokens = std::min<int64_t>(question.tokens, is_brief ? 3 : 16);
    if (is_brief && &question != &questions.front())
      question.prompt = question.prompt.substr(0, question.prompt.find(' ', k_brief_prompt));
  }
  Pace limits = pace(load.concurrency);
  for (double* seconds : {&limits.seconds, &limits.silence})
    *seconds += std::min(5 * m_baseline.start_seconds, seconds_left() / 4);
  if (!m_baseline.takes_extensions) running.server->forgo_extensions();
  auto answers = running.server->ask(questions, limits);
  // Only the original decides that, or a candidate could earn itself shorter answers.
  if (!answers && m_baseline.run_seconds == 0 && refuses_extensions(answers.error())) {
    m_baseline.takes_extensions = false;
    running.server->forgo_extensions();
    answers = running.server->ask(questions, limits);
  }
  return answers ? std::nullopt : std::optional(answers.error());
}

// The baseline may go past the budget while it gets somewhere, but a wait for it must end.
double ServerPool::seconds_left() const {
  return std::max(m_commands.budget().seconds_left(), m_baseline.run_seconds > 0 ? 0.001 : 15);
}

Pace ServerPool::pace(int64_t concurrency, double runs) const {
  runs = std::max(runs, 1.0);
  const Candidate any;
  Pace pace{static_cast<size_t>(concurrency), runs * m_commands.seconds_for({"bench", "", any}),
            std::min(k_longest_silence, seconds_left())};
  if (m_baseline.run_seconds == 0) return pace;
  pace.seconds = std::min(pace.seconds, seconds_left());
  // One hang must not end a short campaign.
  if (!m_commands.spec().target.timeout.chosen)
    pace.silence =
        std::min(pace.silence, std::clamp(seconds_left() / 10, 3.0, 30.0) + (3 + runs) * m_baseline.metrics.at("time"));
  return pace;
}

Attempt<Job> ServerPool::job_for(const Version& version, Side side, int port, const Launch& launch) {
  const ServeSpec& serve = serve_of(m_commands.spec());
  Candidate candidate = version.candidate;
  std::vector<Mount> mounts = launch.mounts;
  for (auto& [group, setting] : candidate.settings) {
    if (setting.prepare.empty()) continue;
    const auto folder = prepare(setting, version.candidate);
    if (!folder) return tl::unexpected(folder.error());
    mounts.push_back({Mount::Kind::read_only, {*folder}, m_commands.checkouts().inside(*folder)});
    for (std::string& word : setting.args) word = replace_all(word, "{prepared}", mounts.back().target.string());
  }
  candidate.settings["~launch"] = {.env = launch.variables, .args = launch.args};  // sorts last
  const Checkout checkout = m_commands.checkouts().named(version.build->checkout);
  const Access access = is_warmed(version, side) ? Access::throwaway : Access::warm_up;
  if (access == Access::warm_up) {
    if (const auto donor = donor_of_caches(version.candidate)) m_commands.checkouts().pass_on_caches(*donor);
    m_sealed.erase(side);
  }
  m_warmed[side] = version.candidate;
  const Privileges privileges{.variables = m_commands.spec().workload.engine_facts.cache_variables, .lane = "-server"};
  Job job =
      m_commands.job({"serve", serve.command, candidate, checkout, access, side, m_seed, false, privileges}, mounts);
  job.environment.insert({{"ARBOR_ARGS", ""}, {"ARBOR_PORT", std::to_string(port)}});
  // A container's mounts are made by the host, which does not see the sandbox's.
  if (!serve.stop.empty()) job.environment["ARBOR_CHECKOUT"] = m_commands.checkouts().spell_out(checkout);
  std::string& options = job.environment["ARBOR_CONTAINER_ARGS"];
  options = container_arguments(m_commands.spec(), candidate.settings);
  for (const Mount& mount : mounts) {
    const std::string volume = fmt::format("{}:{}{}", mount.sources.at(0).string(), mount.target.string(),
                                           mount.kind == Mount::Kind::read_only ? ":ro" : "");
    if (volume.find_first_of(" \t\n") == std::string::npos) options += " -v " + volume;  // the shell would split it
  }
  job.arguments.insert(job.arguments.begin(), launch.wrapper.begin(), launch.wrapper.end());
  job.input = launch.input;
  job.seconds = 1e9;
  job.is_service = true;
  job.stop = serve.stop;
  return job;
}

// In the original's checkout, so that no patch has a hand in what other versions will use.
Attempt<fs::path> ServerPool::prepare(const Setting& setting, const Candidate& candidate) {
  Candidate inputs{.knobs = candidate.knobs};
  std::erase_if(inputs.knobs, [&](const auto& knob) { return !contains(setting.prepare, knob.first); });
  const fs::path all = m_commands.checkouts().named("prepared").folder;
  const fs::path folder = all / digest(setting.prepare + encode(inputs));
  if (!fs::exists(folder)) {
    const fs::path draft = all / "draft";
    const fs::path inside = m_commands.checkouts().inside(draft);
    remove_tree(draft);
    fs::create_directories(draft);
    const Call call{"build", replace_all(setting.prepare, "{prepared}", shell_quote(inside.string())), inputs,
                    m_commands.checkouts().named(BuildCache::k_original)};
    const Finished finished = run(m_commands.job(call, {{Mount::Kind::writable, {draft}, inside}}));
    if (const auto failure = m_commands.failure(finished, call, Reason::build_failed)) return tl::unexpected(*failure);
    fs::rename(draft, folder);
  }
  fs::last_write_time(folder, fs::file_time_type::clock::now());
  prune(all);
  return folder;
}

}  // namespace arbor
