#include "campaign/session.h"

#include <algorithm>

#include "base/error.h"
#include "base/units.h"
#include "campaign/opening.h"
#include "campaign/profiling.h"
#include "campaign/search_loop.h"
#include "campaign/stability.h"
#include "executor/registry.h"
#include "propose/registry.h"

namespace arbor {

Session::Session(Lock lock, const Project& project, const Configuration& configuration, bool fresh, Observer& observer)
    : m_lock(std::move(lock)),
      m_project(project),
      m_configuration(configuration),
      m_state(open_campaign(project, configuration.spec, fresh, observer), configuration.spec, m_clock, observer),
      m_executor(make_executor(m_state, project.repository(), project.folder())),
      m_sources(project.repository(), configuration.spec),
      m_campaign(m_state, *m_executor, m_sources),
      m_branch(project.repository(), configuration.spec),
      m_knowledge(project, configuration.spec, m_state) {
  m_campaign.on_record = [this](bool is_keep) {
    if (is_keep) {
      m_branch.publish(m_state.tree(), m_state.header(), m_state.observer());
      m_state.save();
    }
    m_knowledge.catch_up(false);
  };
  remove_tree(project.state_folder() / "indexes");
  m_state.store().save(Outlook{});
  // These were meant for a search that has since ended.
  for (const auto& [ticket, request] : m_state.store().inbox().requests()) {
    using enum Order::Kind;
    if (request.order && (request.order->kind == pause || request.order->kind == stop))
      m_state.store().inbox().cancel(ticket);
  }
}

void Session::perform(bool budgeted, const std::function<std::optional<Stop>()>& work) {
  Header& header = m_state.header();
  const Stop earlier = m_state.tree().nodes().empty()
                           ? Stop{"not_run", "what was asked for is done, and `arbor run` has not searched yet"}
                           : Stop{header.stop_code, header.stop};
  const auto set_stop = [&](const Stop& stop) {
    header.stop_code = stop.code;
    header.stop = stop.text;
    m_state.save();
  };
  std::string last_good_config = std::exchange(header.config, m_configuration.text);
  set_stop({});  // which is how a kill leaves it
  m_state.set_budgeted(budgeted);
  try {
    m_campaign.prepare();
    last_good_config = header.config;
    enforce_constraints(m_campaign);
    enrol();
    set_stop(work().value_or(earlier));
    m_knowledge.catch_up(true);
  } catch (const Error& error) {
    try {
      // It may be the only copy, where it came from the command line.
      if (!m_state.tree().nodes().empty()) header.config = last_good_config;
      if (error.fault() == Fault::interrupted) set_stop({"interrupted", "it was interrupted"});
      if (error.fault() == Fault::usage && !m_state.tree().nodes().empty()) set_stop(earlier);
      if (header.stop_code.empty()) set_stop({"error", excerpt(split(error.what(), "\n").at(0), 300)});
      m_knowledge.catch_up(true);
    } catch (const Error&) {  // on a full disk, the first error is the one to report
    }
    throw;
  }
}

void Session::tell_what_the_budget_buys() {
  if (m_state.tree().next_id() > 1) return;
  const Baseline& baseline = m_state.baseline();
  Budget& budget = m_state.budget();
  const Headroom room = budget.headroom();
  const double runs = std::min(room.runs_per_keep, k_runs_to_keep) + 8;
  if (budget.left().runs < runs || budget.left().seconds < runs * baseline.run_seconds)
    return m_state.warn(
        fmt::format("the baseline has left too little of the budget: a keep and its proof take at least {} runs, or "
                    "about {}. Raise it, and run again",
                    runs, format_duration(runs * baseline.run_seconds + baseline.build_seconds)));
  const double fixed = baseline.build_seconds + baseline.check_seconds + baseline.accuracy_seconds;
  const double comparisons =
      std::min({room.candidates, room.runs / room.runs_per_keep,
                budget.search_seconds_left() / (fixed + room.runs_per_keep * baseline.run_seconds)});
  const double screens =
      std::min(room.candidates, budget.search_seconds_left() / (fixed + baseline.pair_seconds() / 2));
  const BudgetSpec& most = m_state.spec().budget;
  Strings limits{format_duration(most.seconds)};
  if (most.runs) limits.push_back(count_of(*most.runs, "run"));
  if (most.candidates) limits.push_back(count_of(*most.candidates, "candidate"));
  m_state.observer().on_note(fmt::format(
      "The budget of {} has room for about {} in full{}.", join(limits, " and "),
      count_of(std::max<int64_t>(std::llround(comparisons), 1), "candidate"),
      baseline.has_dear_starts() ? fmt::format(", or {:.0f} under a short load. A start takes {}",
                                               std::max(screens, 1.0), format_duration(baseline.start_seconds))
                                 : ""));
}

Stop Session::search_and_prove(const ModelPool& models, uint64_t seed) {
  const Spec& spec = m_configuration.spec;
  tell_what_the_budget_buys();
  const bool has_room = !m_state.budget().reason_to_stop();
  m_campaign.settle_unfinished(true);
  Recollection recollection;
  if (has_room && !m_state.budget().reason_to_stop()) {
    profile_of_best(m_campaign);  // the first profile is a part of what the knowledge base knows a campaign by
    enrol();
    recollection = m_knowledge.recall();
  }
  Stop stop = [&] {
    Scorer scorer(spec.search.exploration);
    scorer.start_from(recollection.advice.odds);
    Orchestrator orchestrator(
        m_state, *m_executor, scorer,
        make_proposers(
            {.spec = spec,
             .state = m_state,
             .executor = *m_executor,
             .sources = m_sources,
             .constraints = m_campaign.constraints(),
             .scorer = scorer,
             .seed = seed + static_cast<uint64_t>(m_state.tree().next_id()),  // or a resume would repeat its choices
             .recollection = recollection,
             .playbooks = m_configuration.playbooks,
             .models = &models,
             .find_lessons = m_knowledge.finder()}));
    return search(m_campaign, orchestrator, m_project.folder());
  }();
  close_search(m_campaign);
  if (stop.code == "model" || stop.code == "disk")
    throw Error(Fault::machine, "{}. Nothing is lost: once that is put right, `arbor run` goes on", stop.text);
  return stop;
}

}  // namespace arbor
