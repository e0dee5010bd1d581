#include "state/campaign_state.h"

#include <algorithm>

#include "base/units.h"

namespace arbor {

CampaignState::CampaignState(Store store, const Spec& spec, const Clock& clock, Observer& observer)
    : m_store(std::move(store)),
      m_spec(spec),
      m_observer(observer),
      m_header(m_store.header()),
      m_tree(m_store.tree([this](NodeId id) { return m_store.node(id).value(); })),
      m_budget(spec, m_header.baseline, m_tree, clock, m_store.spent()) {
  m_budget.on_run = [this] { on_run(); };
}

void CampaignState::book() {
  using enum Budget::Account;
  m_budget.book_to(is_paused() ? none : m_is_budgeted ? search : tried);
}

void CampaignState::on_run() {
  m_store.save(m_budget.spent());
  if (m_heeds_stop && is_told_to_stop()) m_budget.allow({{0, INFINITY}});
  show_progress();
}

bool CampaignState::is_told_to_stop() const {
  return std::ranges::any_of(m_store.inbox().requests(), [](const auto& entry) {
    return entry.second.order && entry.second.order->kind == Order::Kind::stop;
  });
}

void CampaignState::set_paused(bool paused) {
  m_outlook.is_paused = paused;
  book();
  set_activity(paused ? "paused; `arbor resume` goes on" : "");
}

void CampaignState::save() {
  m_store.together([&] {
    m_store.save(m_header);
    m_store.save(m_budget.spent());
  });
}

void CampaignState::begin(const Node& node) {
  m_store.save(node);
  m_tree.put(node);
}

void CampaignState::finish(Node& node, const std::vector<Constraint>& constraints, const std::function<void()>& also) {
  const Spent spent = m_budget.spent();
  node.ended_at = spent.seconds + spent.tried_seconds;
  const std::vector<Constraint> before = m_tree.constraints();
  m_store.together([&] {
    if (also) also();
    m_store.save(node);
    m_store.save(m_budget.spent());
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
  const Cost rest = m_budget.left();
  double used = 1 - rest.seconds / m_spec.budget.seconds;
  std::string text = format_duration(std::max(rest.seconds, 0.0));
  if (m_spec.budget.runs) {
    used = std::max(used, 1 - rest.runs / static_cast<double>(*m_spec.budget.runs));
    text += ", " + count_of(std::max<int64_t>(std::llround(rest.runs), 0), "run");
  }
  m_observer.on_progress(m_outlook.activity, std::min(used, 1.0), text + " left");
}

void CampaignState::set_budgeted(bool budgeted) {
  m_is_budgeted = budgeted;
  book();
  if (!budgeted) m_budget.allow({});
}

}  // namespace arbor
