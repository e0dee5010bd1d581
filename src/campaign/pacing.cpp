#include "campaign/pacing.h"

#include <fmt/core.h>

#include "base/units.h"

namespace arbor {

Pacing::Pacing(const Spec& spec, CampaignState& state, const JobQueue& jobs)
    : m_spec(spec),
      m_state(state),
      m_tree(state.tree()),
      m_baseline(state.header().baseline),
      m_jobs(jobs),
      m_tally(m_tree) {}

std::optional<Stop> Pacing::catch_up(double promise) {
  m_promise = promise;
  m_tally.catch_up(m_tree);
  const Node& last = m_tree.nodes().back();
  const bool is_runner_up_due = may_borrow(last.action) && (last.failed() || last.ended(Reason::limit_broken));
  return stop_short_of({1, m_baseline.run_seconds}, is_runner_up_due);
}

// Without a winner among the knobs, the reserve would have nothing to prove.
bool Pacing::may_borrow(const Action& action) const {
  return m_tree.keeps().empty() && action.origin == Origin::knob_model && action.depth == Depth::gate;
}

void Pacing::lend_to(const Action& action) {
  if (!may_borrow(action)) return;
  Meter& meter = m_state.meter();
  const auto rest = meter.rest(true);
  meter.allow({meter.runs() + rest.runs, meter.now() + rest.until});
}

Room Pacing::room() const {
  const auto room_in = [&](Amount left) {
    left.seconds *= static_cast<double>(std::max<int64_t>(m_jobs.running(), 1));
    return m_jobs.beside_pending(room_for_search(m_spec, m_baseline, left, m_tally, m_tree));
  };
  const auto [left, extra] = allowance();
  Room all = room_in(left);
  all.screens = room_in({left.runs - extra.runs, left.seconds - extra.seconds}).runs;
  return all;
}

bool Pacing::has_place() const {
  if (m_jobs.is_empty()) return true;
  const Room left = room();
  return !m_jobs.is_full() && left.candidates >= 1 && left.runs >= left.gate_runs;
}

std::optional<Stop> Pacing::out_of_room() const {
  const Amount left = allowance().left;
  return stop_short_of(left.runs * m_baseline.run_seconds > left.seconds ? Amount{0, INFINITY} : Amount{INFINITY, 0});
}

void Pacing::warn_of_a_small_budget() {
  const double runs = k_runs_to_keep + 8;
  const Amount left = m_state.left();
  if (m_tree.next_id() > 1 || (left.runs >= runs && left.seconds >= runs * m_baseline.run_seconds)) return;
  m_state.warn(
      fmt::format("the baseline has left too little of the budget: a keep and its proof take at least {} runs, or "
                  "about {}. Raise it, and run again",
                  runs, format_duration(runs * m_baseline.run_seconds + m_baseline.build_seconds)));
}

Pacing::Allowance Pacing::allowance() const {
  const Amount all = m_state.left();
  const Amount reserved = reserve();
  const Amount extra = overdraft(reserved);
  return {{all.runs - std::ceil(reserved.runs) + extra.runs, all.seconds - reserved.seconds + extra.seconds}, extra};
}

std::optional<Stop> Pacing::stop_short_of(const Amount& next, bool borrows) const {
  const auto [left, overdraft] = allowance();
  const Amount extra = borrows ? Amount{} : overdraft;
  return reason_to_stop(m_spec.budget, left, {next.runs + extra.runs, next.seconds + extra.seconds}, m_tally, m_tree);
}

// What an action needs before the overdraft. Until something is kept, even a part of a comparison is worth having;
// after that, one that cannot finish would only take runs from the proof.
Amount Pacing::least_for(const Action& action) const {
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
double Pacing::speedup() const {
  const bool is_pace = m_spec.objective.metric == "time" ||
                       (m_spec.serve && m_spec.objective.metric.ends_with("throughput")) ||
                       (m_spec.serve && m_spec.objective.metric.ends_with("per_gpu"));
  return is_pace ? std::exp(provisional_advantage(m_tree)) : 1;
}

double Pacing::gap() const {
  const double target = std::log1p(m_spec.objective.target.value_or(0));
  return target > 0 ? 1 - provisional_advantage(m_tree) / target : 0;
}

Stop Pacing::nothing_left(bool has_writers) const {
  if (m_tally.candidates > 0 && m_tally.failures == m_tally.candidates) {
    return {"failures", "every candidate failed; the last: " + m_tree.nodes().back().verdict->explanation()};
  }
  if (m_tree.next_id() > 1 || has_writers) return {"exhausted", "nothing is left to try"};
  return {"exhausted",
          "there is nothing to try: no playbook step fits, and there are no knobs. Add [knobs], [model] or [agent], "
          "or use `arbor try --patch`"};
}

}  // namespace arbor
