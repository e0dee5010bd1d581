#include "state/campaign_state.h"

#include <algorithm>

#include "base/units.h"

namespace arbor {

CampaignState::CampaignState(Store store, const BudgetSpec& budget, const Clock& clock, Observer& observer)
    : m_store(std::move(store)),
      m_budget(budget),
      m_observer(observer),
      m_header(m_store.header()),
      m_tree(m_store.tree([this](NodeId id) { return m_store.node(id).value(); })),
      m_spent(m_store.spent()),
      m_meter(clock, [this] { on_run(); }),
      m_counted_until(clock.now()) {}

void CampaignState::tick() {
  const double now = m_meter.now();
  if (!is_paused()) (m_is_budgeted ? m_spent.seconds : m_spent.tried_seconds) += now - m_counted_until;
  m_counted_until = now;
}

void CampaignState::on_run() {
  tick();
  ++m_spent.runs;
  m_spent.tried_runs += m_is_budgeted ? 0 : 1;
  m_store.save(m_spent);
  if (m_heeds_stop && is_told_to_stop()) m_meter.allow({m_meter.runs()});
  show_progress();
}

bool CampaignState::is_told_to_stop() const {
  return std::ranges::any_of(m_store.inbox().requests(), [](const auto& entry) {
    return entry.second.order && entry.second.order->kind == Order::Kind::stop;
  });
}

void CampaignState::set_paused(bool paused) {
  tick();
  m_outlook.is_paused = paused;
  set_activity(paused ? "paused; `arbor resume` goes on" : "");
}

void CampaignState::save() {
  tick();
  m_store.together([&] {
    m_store.save(m_header);
    m_store.save(m_spent);
  });
}

void CampaignState::begin(const Node& node) {
  m_store.save(node);
  m_tree.put(node);
}

void CampaignState::finish(Node& node, const std::vector<Constraint>& constraints, const std::function<void()>& also) {
  tick();
  node.ended_at = m_spent.seconds + m_spent.tried_seconds;
  const std::vector<Constraint> before = m_tree.constraints();
  m_store.together([&] {
    if (also) also();
    m_store.save(node);
    m_store.save(m_spent);
    if (node.action.depth == Depth::gate || node.verdict->effect) m_store.save(m_header);
    if (constraints != before) m_store.save(constraints);
  });
  m_tree.put(node);
  m_tree.set_constraints(constraints);
  m_observer.on_verdict(node);
  announce_constraints(before);
}

void CampaignState::announce_constraints(const std::vector<Constraint>& before) {
  const std::vector<Constraint>& constraints = m_tree.constraints();
  const auto is_in = [](const Constraint& constraint, const std::vector<Constraint>& list) {
    return std::ranges::find(list, constraint.conditions, &Constraint::conditions) != list.end();
  };
  for (const Constraint& constraint : before) {
    const auto has_grown_into = [&](const Constraint& other) {
      return !constraint.is_users && !is_in(other, before) &&
             std::ranges::includes(other.evidence, constraint.evidence);
    };
    if (!is_in(constraint, constraints) && std::ranges::none_of(constraints, has_grown_into))
      note("Constraint lifted: " + constraint.text());
  }
  for (const Constraint& constraint : constraints) {
    if (!is_in(constraint, before)) note("Constraint: " + constraint.text());
  }
}

void CampaignState::note(const std::string& text) {
  m_store.save(Event{"note", text});
  m_observer.on_note(text);
}

void CampaignState::warn(const std::string& text) {
  m_store.save(Event{"warning", text});
  m_observer.on_warning(text);
}

void CampaignState::escalate(const std::string& text) {
  m_observer.on_warning("this needs you: " + text);
  m_store.save(Event{"escalation", text});
}

void CampaignState::constrain(const std::vector<Constraint>& constraints) {
  const std::vector<Constraint> before = m_tree.constraints();
  m_store.together([&] {
    m_store.save(constraints);
    m_store.save(m_header);
  });
  m_tree.set_constraints(constraints);
  announce_constraints(before);
}

void CampaignState::set_activity(std::string activity) {
  m_outlook.activity = std::move(activity);
  m_store.save(m_outlook);
  show_progress();
}

void CampaignState::show_progress() {
  if (!m_is_budgeted) return m_observer.on_progress(m_outlook.activity, std::nullopt, "");
  const Amount rest = left();
  double used = 1 - rest.seconds / m_budget.seconds;
  std::string text = format_duration(std::max(rest.seconds, 0.0));
  if (m_budget.runs) {
    used = std::max(used, 1 - rest.runs / static_cast<double>(*m_budget.runs));
    text += ", " + count_of(std::max<int64_t>(std::llround(rest.runs), 0), "run");
  }
  m_observer.on_progress(m_outlook.activity, std::min(used, 1.0), text + " left");
}

void CampaignState::set_budgeted(bool budgeted) {
  tick();
  m_is_budgeted = budgeted;
  if (!budgeted) m_meter.allow({});
}

Amount CampaignState::left() {
  tick();
  return budget_left(m_budget, m_spent);
}

void CampaignState::allow_all_but(const Amount& reserve) {
  const Amount rest = left();
  const Allowance usual{m_meter.runs() + static_cast<int64_t>(std::min(rest.runs - std::ceil(reserve.runs), 1e15)),
                        m_meter.now() + rest.seconds - reserve.seconds};
  const Amount extra = overdraft(reserve);
  m_meter.allow(usual, {usual.runs + static_cast<int64_t>(extra.runs), usual.until + extra.seconds});
}

}  // namespace arbor
