#include "setup/doctor/doctor.h"

#include <re2/re2.h>

#include "base/quantity_text.h"
#include "base/units.h"
#include "campaign/commands.h"
#include "campaign/configuration.h"
#include "campaign/opening.h"
#include "campaign/scratch.h"
#include "campaign/starting_points.h"
#include "campaign/summary.h"
#include "evaluate/claims.h"
#include "propose/agent/agent_job.h"
#include "propose/agent/hot_spots.h"
#include "propose/agent/model_pool.h"
#include "propose/agent/outside_agent.h"
#include "propose/agent/prompts.h"
#include "propose/playbooks/playbook_proposer.h"
#include "setup/doctor/noise.h"
#include "setup/doctor/reach.h"

namespace arbor {
namespace {

// One short request, which shows that the address, the key, the name and tool calls all work.
void examine_model(const ModelClient& client, DoctorReport& report) {
  const ModelSpec& spec = client.spec;
  const Prompt prompt{{{Speaker::system, prompt_text("doctor")}, {Speaker::user, "Arbor's test.\nPlease go ahead."}},
                      spec.tools ? tools_named({"submit"}) : std::vector<Tool>(),
                      std::min<int64_t>(spec.max_tokens.value_or(2000), 2000),
                      "doctor"};
  const auto reply = client.model->answer(prompt, [](const Charge& /*charge*/) {});
  if (!reply && reply.error().kind != ModelFailure::Kind::no_tools)
    throw Error(Fault::machine, "{}. Check url, api and name under [model], and that the server is up",
                reply.error().detail);
  if (spec.tools && (!reply || reply->calls.empty()))
    report.warn(
        "model",
        spec.name +
            " answers, but did not call a tool. Set tools = false under [model], so that it writes its edits as text");
  else
    report.good("model", spec.name + (spec.tools ? " answers, and calls tools" : " answers"));
  if (!spec.price)
    report.warn("model",
                fmt::format("the price of {} is unknown, so its cost is too. Set price under [model]; 0 if it is free",
                            spec.name));
}

// One short task, which shows that it starts and is logged in, inside the sandbox.
void examine_agent(Evaluator& evaluator, DoctorReport& report) {
  Commands& commands = evaluator.commands();
  const OutsideAgent agent = agent_on_this_machine(*evaluator.spec().team.agent, commands.repository().root());
  const Version& original = evaluator.original().version;
  const Checkout checkout = commands.checkouts().copy_for_agent(commands.checkouts().named(original.build->checkout), 0,
                                                                original.candidate.tree, original.build->products);
  AgentJob trial(agent, commands, checkout, original.candidate, prompt_text("doctor-agent"));
  trial.job.seconds = std::min(trial.job.seconds, 120.0);
  const Finished finished = run(trial.job);
  const AgentOutput output = read_agent_output(finished);
  const bool cannot_start = finished.ending == Ending::exited && (finished.code == 126 || finished.code == 127);
  if (output.lacks_login || output.is_over_limit || cannot_start)
    throw Error(Fault::usage, "the agent cannot work: {}. Check command and env under [agent], and its login",
                excerpt(output.error, 300));
  if (finished.succeeded() && output.error.empty()) return report.good("model", "the agent starts and answers");
  report.warn("model", "the agent did not end well when it was asked only to answer: " + excerpt(output.error, 300));
}

void examine_team(const Spec& spec, Observer& observer, DoctorReport& report) {
  Team team = spec.team;
  if (!team.writes_code() &&
      (spec.search.policy == Policy::mcts || (spec.knobs.empty() && spec.search.playbooks == Strings())))
    return report.warn(
        "model",
        "there is none, and this search needs a writer. Add [model] or [agent], or use `arbor run --model NAME`");
  if (!team.writes_code())
    return report.good(
        "model", spec.knobs.empty()
                     ? "there is none, and no knob, so only the playbooks' compiler and run-time settings are tried"
                     : "there is none, so knobs and playbooks are tried, and no source is changed");
  if (spec.target.edit.empty())
    report.warn("model", "no source may change, so it has nothing to do. List what may, in edit under [target]");
  if (team.agent) {
    const OutsideAgent agent(*team.agent, host_environment(), "");
    std::string program;
    RE2::PartialMatch(agent.command(), R"(^\s*(?:\w+=\S*\s+)*([\w.+-]+)(?:\s|$))", &program);
    if (!program.empty() && !is_among(program, {"cd", "exec", "export", "set"}) &&
        find_program(program, environment_value("PATH")).empty())
      throw Error(Fault::usage, "the agent's program, {}, is not on PATH. Install it, or correct command under [agent]",
                  program);
  }
  for (auto* role : {&team.orchestrator, &team.critic}) {
    if (*role) (*role)->retries = 1;
  }
  for (ModelSpec& model : team.specialists) model.retries = 1;
  observer.on_progress("asking the model", std::nullopt, "");
  CurlNetwork network;
  const ModelPool model_pool(team, spec.budget.cost.has_value(), host_environment(), network,
                             [](const std::string& /*note*/) {});
  std::vector<const ModelClient*> clients{model_pool.client_for(Duty::plan), model_pool.client_for(Duty::review)};
  for (int seat = 0; seat < model_pool.racers(); ++seat) clients.push_back(model_pool.client_for(Duty::write, seat));
  std::set<const ModelClient*> asked{nullptr};
  for (const ModelClient* client : clients) {
    if (asked.insert(client).second) examine_model(*client, report);
  }
}

void examine_sandbox(Evaluator& evaluator, const fs::path& folder, DoctorReport& report) {
  const SandboxSpec& spec = evaluator.spec().sandbox;
  if (!spec.enabled)
    return report.warn("sandbox",
                       "it is off, so a candidate can change your files and its own benchmark. Take enabled = false "
                       "out of [sandbox], if this host allows one");
  const fs::path bait = folder / "bait";
  write_file(bait, "");
  const Finished seen = evaluator
                            .execute({fmt::format("echo x >>{}; true", shell_quote(bait.string())),
                                      evaluator.original().version.candidate})
                            .value();
  if (!read_file(bait).empty())
    return report.warn(
        "sandbox", "commands can write to Arbor's own records. Take the repository out of writable under [sandbox]");
  if (!seen.succeeded())
    throw Error(Fault::machine, "a shell does not work in it: {}. See hide and env under [sandbox]",
                last_lines(seen.err, 2));
  const bool is_landlock = evaluator.original().confinement == Confinement::landlock;
  report.good(
      "sandbox",
      fmt::format("{}: commands cannot write to your files, read your credentials or leave a process behind, and {}{}",
                  is_landlock ? "Landlock and seccomp, as this host refuses user namespaces" : "user namespaces",
                  spec.network ? "have the network" : "have no network",
                  is_landlock ? ". They run in a private copy at another path, one version at a time" : ""));
  if (!is_landlock && spec.overlay && !evaluator.original().has_overlays)
    report.warn("sandbox",
                "this host has no overlays, so each run restores a copy, which is slower. Linux 5.11 or later has "
                "them; overlay = false under [sandbox] accepts the copies");
}

void examine_build(Evaluator& evaluator, DoctorReport& report) {
  const Target& target = evaluator.spec().target;
  for (const std::string& warning : evaluator.original().warnings) report.warn("build", warning);
  const Build& build = *evaluator.original().version.build;
  const Compilation& compilation = build.compilation;
  const Strings toolchains(compilation.toolchains.begin(), compilation.toolchains.end());
  report.good("build", target.build.empty()
                           ? "there is none"
                           : fmt::format("it takes {}{}", format_duration(build.seconds),
                                         toolchains.empty() ? "" : ", with " + join(toolchains, " and ")));
  if (toolchains.empty() && !build.code.empty()) report.warn("build", k_unseen_compiler);
  if (is_unoptimised(compilation))
    report.warn(
        "build",
        fmt::format("{} of its {} do not optimise. If they build the benchmark, the first gain will be only that. "
                    "Build as you do for a release, such as with -O2",
                    compilation.unoptimised_calls, count_of(compilation.calls, "compiler call")));
}

void examine_commands(Evaluator& evaluator, DoctorReport& report) {
  const Spec& spec = evaluator.spec();
  const Baseline& baseline = evaluator.baseline();
  for (const std::string& warning : evaluator.calibrate(Scope::checked).warnings) report.warn("bench", warning);
  if (spec.waives_check() && is_judged_by_its_benchmark(spec)) {
    report.good("check", "there is none, and the task's evaluator judges each run");
  } else if (spec.waives_check()) {
    report.warn("check", "it is waived, so a wrong answer can be kept. Set check under [target] to your tests");
  } else if (spec.target.has_check()) {
    report.good("check", "it passes in " + format_duration(baseline.check_seconds));
  } else if (const auto lack = lack_of_guard(
                 spec, baseline, spec.target.edit.empty() ? ChangeKind::built_in_step : ChangeKind::source)) {
    report.warn("check", *lack);
  } else {
    report.good("check", spec.workload.built_in_check ? "there is none, and the accuracy of the answers is guarded"
                                                      : "there is none, and the benchmark's output is compared");
  }
  const std::string& metric = spec.objective.metric;
  report.good("bench", fmt::format("a run takes {}{}{}", format_duration(baseline.run_seconds),
                                   metric == "time" ? ""
                                                    : fmt::format(", and {} is {}", metric,
                                                                  format_quantity(baseline.metrics.at(metric),
                                                                                  baseline.units.at(metric))),
                                   baseline.same_output ? "; its output repeats for a seed" : ""));
  if (metric == "time" && baseline.metrics.at(metric) < 0.02)
    report.warn(
        "bench",
        "it is so short that starting the process is much of its time. Give it a tenth of a second of work, or more");
}

Profile examine_profiler(Evaluator& evaluator, DoctorReport& report) {
  const Spec& spec = evaluator.spec();
  if (spec.kernel) return {};
  Profile profile = evaluator.profile(evaluator.original().version.candidate).value();
  if (profile.source.empty()) {
    report.warn("profiler",
                profile.diagnosis + ". The search works blind without one; set or correct profile under [target]");
  } else if (profile.bottlenecks.empty() || !is_telling(profile)) {
    report.warn("profiler",
                "the benchmark uses too little CPU time to sample. Give it more work, or set profile under [target] "
                "if its work is on a GPU");
  } else {
    report.good("profiler", fmt::format("{}: {}", profile.source, profile.diagnosis));
  }
  return profile;
}

void examine_program(ScratchCampaign& scratch, const Repository& repository, DoctorReport& report) {
  const auto step = [&](const char* part, const char* activity, const std::function<void()>& examine) {
    scratch.state().set_activity(activity);
    return report.survives(part, examine);
  };
  std::optional<std::string> of_executor;
  if (!step("cluster", "starting", [&] { of_executor = scratch.executor().self_test(); })) return;
  Executor& executor = scratch.executor();
  if (!step("sandbox", "making a sandbox", [&] { executor.evaluator(); })) return;
  Evaluator& evaluator = executor.evaluator();
  if (!step("build", "building", [&] { examine_build(evaluator, report); })) return;
  if (of_executor) report.good("cluster", *of_executor);
  step("sandbox", "trying the sandbox", [&] { examine_sandbox(evaluator, scratch.folder(), report); });
  if (evaluator.spec().team.agent) step("model", "starting the agent", [&] { examine_agent(evaluator, report); });
  if (!step("baseline", "running the check and the benchmark", [&] { examine_commands(evaluator, report); })) return;
  if (!step("noise", "measuring the noise", [&] { examine_noise(evaluator, report); })) return;
  for (const KernelSpec& kernel : evaluator.spec().program_kernels) {
    step("kernel", "trying a kernel's harness", [&] {
      for (const std::string& warning : executor.evaluator(kernel.name).calibrate(Scope::checked).warnings)
        report.warn("kernel", warning);
      report.good("kernel", kernel.name + " passes its check in the harness");
    });
  }
  Profile profile;
  step("profiler", "profiling", [&] { profile = examine_profiler(evaluator, report); });
  step("reach", "planting a crash and a slowdown",
       [&] { examine_reach(evaluator, scratch.state().budget(), repository, profile, report); });
}

}  // namespace

DoctorReport examine(const Project& project, const std::string& model, Observer& observer,
                     const std::function<void(const Diagnostic&)>& on_finding) {
  const Configuration configuration(project, {.model = model, .uses_models = true});
  const Spec& spec = configuration.spec;
  Header header = first_header(project, spec);
  header.given_model = model;
  ScratchCampaign scratch(project, spec, header, "doctor", observer);
  DoctorReport report{.on_finding = on_finding};
  report.survives("sources", [&] {
    for (const std::string& notice : check_sources(project, spec, false)) report.warn("sources", notice);
  });
  try {
    if (fs::exists(project.database())) check_resumable(project, spec);
  } catch (const Error& error) {
    if (error.fault() == Fault::interrupted) throw;
    report.warn("campaign", error.what());
  }
  report.survives("model", [&] { examine_team(spec, observer, report); });

  examine_program(scratch, project.repository(), report);
  return report;
}

}  // namespace arbor
