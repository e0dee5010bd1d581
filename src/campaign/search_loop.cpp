#include "campaign/search_loop.h"

#include <fmt/core.h>
#include <sys/utsname.h>

#include "agents/orchestrator.h"
#include "base/units.h"
#include "campaign/closing_proof.h"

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
       .probe = [&](const std::string& command) { return bench.lab().probe(command, bench.original()); },
       .find_library = find_library,
       .note = [&](const std::string& text) { session.ledger().observer().on_note(text); }});
}

class SearchLoop {
 public:
  SearchLoop(Session& session, const Configuration& configuration, uint64_t seed)
      : m_session(session),
        m_ledger(session.ledger()),
        m_bench(session.bench()),
        m_tree(m_ledger.tree()),
        m_spec(configuration.spec),
        m_baseline(m_bench.rig().baseline),
        m_orchestrator(m_spec, m_baseline, m_tree, m_bench.causes(), specialist_for(session, configuration),
                       seed + static_cast<uint64_t>(m_tree.next_id())),
        m_tally(m_tree) {}

  Stop run() {
    warn_of_a_small_budget();
    m_ledger.allow_all_but(reserve());
    m_bench.settle_unfinished(true);
    std::optional<Stop> stop;
    while (!stop) {
      m_session.serve_inbox();
      stop = step();
    }
    if (needs_proof(m_bench, m_ledger)) prove(m_bench, m_ledger);
    return *stop;
  }

 private:
  std::optional<Stop> step() {
    if (is_target_proven())
      return Stop{"target", fmt::format("the target of {} is proven", format_gain(*m_spec.objective.target))};
    m_tally.catch_up(m_tree);
    if (auto stop = stop_before({1, m_baseline.run_seconds})) return stop;
    m_ledger.allow_all_but(reserve());
    if (std::exchange(m_profiled, m_tree.best().id) != m_tree.best().id) m_orchestrator.consider(m_bench.profile());

    const auto choice = m_orchestrator.choose(room_for_search(m_spec, m_baseline, stretched(), m_tally, m_tree), gap());
    if (!choice) return nothing_left();
    if (auto stop = stop_before(least_for(choice->action))) return stop;
    const Node& node = m_tree.at(m_bench.attempt(choice->action, choice->score));
    if (!node.ended(Reason::out_of_budget)) return std::nullopt;
    return stop_before(m_ledger.meter().affords(2, -HUGE_VAL) ? Amount{0, INFINITY} : Amount{INFINITY, 0});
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
    const double runs = action.depth == Depth::gate ? 6 : action.depth == Depth::verified_screen ? 2 : 1;
    const double building = builds_needed(action.change, m_tree.best().candidate) * m_baseline.build_seconds;
    if (action.depth != Depth::gate || m_tree.keeps().empty() || action.origin == Origin::retry)
      return {runs, runs * m_baseline.run_seconds + building};
    const Amount extra = overdraft(reserve());
    const double run_seconds =
        m_baseline.run_seconds / std::exp(m_spec.objective.metric == "time" ? provisional_advantage(m_tree) : 0);
    return {std::max(runs, k_runs_to_keep - extra.runs),
            std::max(runs * run_seconds, k_runs_to_keep * run_seconds - extra.seconds) + building};
  }

  [[nodiscard]] double gap() const {
    const double target = std::log1p(m_spec.objective.target.value_or(0));
    return target > 0 ? 1 - provisional_advantage(m_tree) / target : 0;
  }

  bool is_target_proven() {
    const auto& target = m_spec.objective.target;
    if (!target || m_tree.keeps().empty() || gap() > 1e-9) return false;
    const auto& proof = m_ledger.header().proof;
    if (!proof || proof->node != m_tree.best().id) prove(m_bench, m_ledger);
    if (!proof->proven) return false;
    const Effect& effect = *proof->effect;
    return (effect.is_difference ? effect.low * effect.advantage / effect.value : effect.low) >= *target - 1e-9;
  }

  [[nodiscard]] Stop nothing_left() const {
    if (m_tally.candidates > 0 && m_tally.failures == m_tally.candidates) {
      return {"failures", "every candidate failed; the last: " + m_tree.nodes().back().verdict->explanation()};
    }
    if (m_tree.next_id() > 1) return {"exhausted", "nothing is left to try"};
    return {"exhausted",
            "there is nothing to try: no playbook step fits, and there are no knobs. Add [knobs], or use `arbor try "
            "--patch`"};
  }

  Session& m_session;
  Ledger& m_ledger;
  Workbench& m_bench;
  const Tree& m_tree;
  const Spec& m_spec;
  const Baseline& m_baseline;
  Orchestrator m_orchestrator;
  Tally m_tally;
  NodeId m_profiled = -1;
};

}  // namespace

Stop search_and_prove(Session& session, const Configuration& configuration, uint64_t seed) {
  return SearchLoop(session, configuration, seed).run();
}

}  // namespace arbor
