#include "campaign/search_loop.h"

#include <fmt/core.h>
#include <sys/utsname.h>

#include "agents/orchestrator.h"
#include "base/error.h"
#include "base/interrupt.h"
#include "base/units.h"
#include "campaign/closing_proof.h"
#include "campaign/crew.h"
#include "campaign/job_queue.h"
#include "campaign/stability.h"
#include "campaign/steering.h"

namespace arbor {
namespace {

std::string find_library(const std::string& name) {
  utsname system{};
  uname(&system);
  const std::string folders =
      fmt::format("{}:/usr/local/lib:/usr/lib/{}-linux-gnu:/usr/lib64:/usr/lib:{}/lib",
                  environment_value("LD_LIBRARY_PATH"), system.machine, environment_value("CONDA_PREFIX"));
  for (const fs::path folder : split(folders, ":")) {
    std::error_code unreadable;
    if (fs::exists(folder / name, unreadable)) return folder / name;
  }
  return "";
}

std::function<const ServerFlags&()> server_flags(Session& session) {
  SandboxLab& lab = session.bench().lab();
  const auto& serve = session.spec().serve;
  const bool has_engine = serve && !serve->engine.empty();
  if (!lab.takes_args()) {
    if (has_engine)
      session.ledger().warn(
          "the playbook's flags cannot reach the server. Put $ARBOR_ARGS at the end of command under [serve]");
    return {};
  }
  if (has_engine && session.spec().search.playbooks != Strings() && !lab.flags().is_known())
    session.ledger().warn(fmt::format("the server listed no flags for {}, so the playbook's are tried unchecked",
                                      join(serve->facts.help, " ")));
  return [&]() -> const ServerFlags& { return lab.flags(); };
}

std::optional<PlaybookSpecialist> specialist_for(Session& session, const Configuration& configuration) {
  Workbench& bench = session.bench();
  if (bench.rig().baseline.is_rough) return std::nullopt;
  if (!bench.guards_correctness()) {
    session.ledger().warn(k_unguarded);
    return std::nullopt;
  }
  const Compilation& compilation = bench.original().build->compilation;
  return PlaybookSpecialist(
      configuration.spec, bench.rig().baseline, configuration.playbooks,
      {.toolchains = compilation.toolchains,
       .is_unoptimised = 3 * compilation.unoptimised_calls > compilation.calls,
       .cores = available_cores(),
       .gpus = bench.lab().gpus(),
       .server_flags = server_flags(session),
       .probe =
           [&](const std::string& command) { return bench.lab().execute(command, bench.original(), 60).succeeded(); },
       .find_library = find_library,
       .note = [&](const std::string& text) { session.ledger().observer().on_note(text); }});
}

class SearchLoop {
 public:
  SearchLoop(Session& session, const Configuration& configuration, const Roster& roster, uint64_t seed)
      : m_session(session),
        m_ledger(session.ledger()),
        m_bench(session.bench()),
        m_tree(m_ledger.tree()),
        m_spec(configuration.spec),
        m_baseline(m_bench.rig().baseline),
        m_orchestrator(m_spec, m_baseline, m_tree, m_bench.causes(), m_bench.shared_causes(),
                       specialist_for(session, configuration), seed + static_cast<uint64_t>(m_tree.next_id())),
        m_tally(m_tree),
        m_stability(m_bench, m_ledger, session.project().folder()) {
    if (m_spec.cluster) m_jobs.emplace(session);
    if (m_spec.search.policy == Policy::mcts && !m_spec.team.writes_code())
      m_ledger.warn("the MCTS policy needs a writer, so only knobs and playbooks are tried. Add [model] or [agent]");
    if (!m_spec.team.writes_code() || m_baseline.is_rough || !m_bench.guards_correctness()) return;
    if (m_spec.target.edit.empty())
      m_ledger.warn("no source may change, so no model or agent is used. List what may, in edit under [target]");
    if (!m_spec.target.edit.empty())
      m_crew.emplace(session, roster, m_orchestrator, seed + static_cast<uint64_t>(m_tree.next_id()));
  }

  Stop run() {
    warn_of_a_small_budget();
    m_ledger.allow_all_but(reserve());
    m_bench.settle_unfinished(true);
    std::optional<Stop> stop;
    while (!stop) stop = step();
    if (m_crew) m_crew->take_verdicts();
    m_crew.reset();
    m_jobs.reset();
    m_ledger.set_prospects({});
    // A constraint that arrives during the proof may change what is to be proven.
    for (NodeId proven = -1; proven != m_tree.best().id; m_session.serve_inbox(true)) {
      if (needs_proof(m_bench, m_ledger)) prove(m_bench, m_ledger);
      proven = m_tree.best().id;
    }
    if (stop->code == "model" || stop->code == "disk")
      throw Error(Fault::machine, "{}. Nothing is lost: once that is put right, `arbor run` goes on", stop->text);
    return *stop;
  }

 private:
  std::optional<Stop> step() {
    if (auto stop = heed_user()) return stop;
    if (m_jobs) m_jobs->collect();
    enforce_constraints(m_bench);  // a job may be older than a constraint
    m_session.memory().catch_up(false);
    if (is_target_proven())
      return Stop{"target", fmt::format("the target of {} is proven", format_gain(*m_spec.objective.target))};
    m_tally.catch_up(m_tree);
    if (auto stop = stop_before({1, m_baseline.run_seconds})) return stop;
    m_ledger.allow_all_but(reserve());
    if (auto stop = m_stability.review(std::min(room().runs, room().candidates))) return stop;
    if (m_profiled != m_tree.best().id) quietly([&] { look_at_best(); });
    if (const auto again = pending().empty() ? second_chance(m_ledger.header().pardoned, m_tree, m_spec) : std::nullopt)
      return attempt({*again});
    if (m_crew) return step_with_crew(*m_crew);
    if (const auto choice = has_place() ? m_orchestrator.choose(room(), gap(), pending()) : std::nullopt)
      return attempt(*choice);
    return waits_for_jobs() ? std::nullopt : std::optional(nothing_left());
  }

  void spare_the_node() {
    if (m_bench.allocation() != nullptr) m_bench.allocation()->release_if_idle();
  }

  // Serves the inbox, and stands still for as long as the campaign is paused.
  std::optional<Stop> heed_user() {
    while (m_ledger.is_paused() || !m_ledger.store().inbox().requests().empty()) {
      const Strings hints = m_ledger.header().hints;
      quietly([&] { m_session.serve_inbox(); });
      if (m_crew && hints != m_ledger.header().hints) m_crew->heed_hint();
      if (m_ledger.is_told_to_stop()) {
        m_session.serve_inbox(true);
        m_ledger.set_paused(false);
        return stopped_by_user();
      }
      spare_the_node();
      if (m_ledger.is_paused()) pause_for(0.2);
    }
    return std::nullopt;
  }

  [[nodiscard]] std::vector<const Node*> pending() const {
    return m_jobs ? m_jobs->pending() : std::vector<const Node*>();
  }

  // For one more candidate of the rules' beside those that are out.
  [[nodiscard]] bool has_place() const {
    return !m_jobs || m_jobs->is_empty() ||
           (!m_jobs->is_full() && room().candidates >= 1 && room().runs >= room().gate_runs);
  }

  bool waits_for_jobs() {
    if (m_jobs && !m_jobs->is_empty()) m_jobs->wait();
    return m_jobs && !m_jobs->is_empty();
  }

  // A change that a specialist has finished goes first. While they think, the rules have the gate.
  std::optional<Stop> step_with_crew(Crew& crew) {
    crew.tend();
    if (crew.doubts_best()) quietly([&] { m_stability.soak(true); });
    if (m_profiled != m_tree.best().id) return std::nullopt;
    if (auto stop = crew.out_of_money()) return stop;
    const auto take_turn = [&](const Choice& choice, bool of_rules) {
      const double start = m_ledger.meter().now();
      auto stop = attempt(choice);
      crew.note_turn(of_rules, m_ledger.meter().now() - start);
      return stop;
    };
    if (m_jobs && m_jobs->is_full() && waits_for_jobs()) return std::nullopt;
    if (const auto change = crew.next_change(room(), pending())) return take_turn(*change, false);
    if (!crew.owes_rules_a_turn()) crew.dispatch(room(), gap());
    if (const auto spare = has_place() ? crew.room_for_rules(room()) : std::nullopt) {
      if (const auto choice = m_orchestrator.choose(*spare, gap(), pending())) return take_turn(*choice, true);
      crew.note_rules_are_idle();
      crew.dispatch(room(), gap());
    }
    const bool has_jobs = waits_for_jobs();
    spare_the_node();
    if (crew.wait() || has_jobs) return std::nullopt;
    return crew.lacks_room() ? out_of_room() : crew.reason_to_be_idle().value_or(nothing_left());
  }

  std::optional<Stop> attempt(const Choice& choice) {
    if (auto stop = stop_before(least_for(choice.action))) return stop;
    m_ledger.set_prospects(choice.passed_over);
    if (m_jobs) {
      m_jobs->submit(choice, room());
      return std::nullopt;
    }
    NodeId node = k_root;
    m_ledger.heed_stop(true);
    quietly([&] { node = m_bench.attempt(choice.action, choice.score); });
    m_ledger.heed_stop(false);
    return m_tree.at(node).ended(Reason::out_of_budget) && !m_ledger.is_told_to_stop() ? out_of_room() : std::nullopt;
  }

  // With outside agents standing still, as `work` may time something.
  void quietly(const std::function<void()>& work) {
    if (m_crew) m_crew->hush();
    work();
  }

  void look_at_best() {
    const Profile profile = m_bench.profile();
    if (std::exchange(m_profiled, m_tree.best().id) < k_root) {
      m_session.memory().enrol(m_bench.original().build->compilation.toolchains);
      const Recollection recollection = m_session.memory().recall();
      m_orchestrator.advise(recollection.advice);
      if (m_crew) m_crew->advise(recollection.lessons);
    }
    m_orchestrator.consider(profile);
    if (m_crew) m_crew->consider(profile);
  }

  [[nodiscard]] Room room() const {
    Amount left = stretched();
    if (m_jobs) left.seconds *= static_cast<double>(std::max<int64_t>(m_jobs->running(), 1));
    const Room all = room_for_search(m_spec, m_baseline, left, m_tally, m_tree);
    return m_jobs ? m_jobs->beside_pending(all) : all;
  }

  // Whichever of runs and time is shorter.
  [[nodiscard]] std::optional<Stop> out_of_room() const {
    const Amount left = stretched();
    return stop_before(left.runs * m_baseline.run_seconds > left.seconds ? Amount{0, INFINITY} : Amount{INFINITY, 0});
  }

  void warn_of_a_small_budget() {
    const double runs = k_runs_to_keep + 8;
    const Amount left = m_ledger.left();
    if (m_tree.next_id() > 1 || (left.runs >= runs && left.seconds >= runs * m_baseline.run_seconds)) return;
    m_ledger.warn(
        fmt::format("the baseline has left too little of the budget: a keep and its proof take at least {} runs, or "
                    "about {}. Raise it, and run again",
                    runs, format_duration(runs * m_baseline.run_seconds + m_baseline.build_seconds)));
  }

  [[nodiscard]] Amount reserve() const { return proof_reserve(m_tree, m_spec.budget, m_baseline); }

  // For the search, with the overdraft.
  [[nodiscard]] Amount stretched() const {
    const Amount all = m_ledger.left();
    const Amount reserved = reserve();
    return {all.runs - std::ceil(reserved.runs) + overdraft(reserved).runs,
            all.seconds - reserved.seconds + overdraft(reserved).seconds};
  }

  [[nodiscard]] std::optional<Stop> stop_before(const Amount& next) const {
    const Amount extra = overdraft(reserve());
    return reason_to_stop(m_spec.budget, stretched(), {next.runs + extra.runs, next.seconds + extra.seconds}, m_tally,
                          m_tree);
  }

  // What an action needs before the overdraft. Until something is kept, even a part of a comparison is worth having;
  // after that, one that cannot finish would only take runs from the proof.
  [[nodiscard]] Amount least_for(const Action& action) const {
    const double runs = action.depth == Depth::screen ? 1 : action.depth == Depth::verified_screen ? 2 : 6;
    const double building = builds_needed(action.change, m_tree.best().candidate) * m_baseline.build_seconds +
                            m_baseline.accuracy_seconds / speedup();
    if (action.depth != Depth::gate || m_tree.keeps().empty() || action.origin == Origin::retry)
      return {runs, runs * m_baseline.run_seconds + building};
    const Amount extra = overdraft(reserve());
    const double starting = m_baseline.start_seconds / m_baseline.runs_per_start;
    const double run_seconds = starting + (m_baseline.run_seconds - starting) / speedup();
    return {std::max(runs, k_runs_to_keep - extra.runs),
            std::max(runs * run_seconds, k_runs_to_keep * run_seconds - extra.seconds) + building};
  }

  // How much shorter the keeps have made a run.
  [[nodiscard]] double speedup() const {
    const bool is_pace = m_spec.objective.metric == "time" ||
                         (m_spec.serve && m_spec.objective.metric.ends_with("throughput")) ||
                         (m_spec.serve && m_spec.objective.metric.ends_with("per_gpu"));
    return is_pace ? std::exp(provisional_advantage(m_tree)) : 1;
  }

  [[nodiscard]] double gap() const {
    const double target = std::log1p(m_spec.objective.target.value_or(0));
    return target > 0 ? 1 - provisional_advantage(m_tree) / target : 0;
  }

  bool is_target_proven() {
    const auto& target = m_spec.objective.target;
    if (!target || m_tree.keeps().empty() || gap() > 1e-9) return false;
    const auto& proof = m_ledger.header().proof;
    if (!proof || proof->node != m_tree.best().id) quietly([&] { prove(m_bench, m_ledger); });
    if (!proof->proven) return false;
    const Effect& effect = *proof->effect;
    return (effect.is_difference ? effect.low * effect.advantage / effect.value : effect.low) >= *target - 1e-9;
  }

  [[nodiscard]] Stop nothing_left() const {
    if (m_tally.candidates > 0 && m_tally.failures == m_tally.candidates) {
      return {"failures", "every candidate failed; the last: " + m_tree.nodes().back().verdict->explanation()};
    }
    if (m_tree.next_id() > 1 || m_crew) return {"exhausted", "nothing is left to try"};
    return {"exhausted",
            "there is nothing to try: no playbook step fits, and there are no knobs. Add [knobs], [model] or [agent], "
            "or use `arbor try --patch`"};
  }

  Session& m_session;
  Ledger& m_ledger;
  Workbench& m_bench;
  const Tree& m_tree;
  const Spec& m_spec;
  const Baseline& m_baseline;
  Orchestrator m_orchestrator;
  Tally m_tally;
  Stability m_stability;
  NodeId m_profiled = -1;
  std::optional<JobQueue> m_jobs;
  std::optional<Crew> m_crew;
};

}  // namespace

Stop search_and_prove(Session& session, const Configuration& configuration, const Roster& roster, uint64_t seed) {
  return SearchLoop(session, configuration, roster, seed).run();
}

}  // namespace arbor
