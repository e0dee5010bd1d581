#include "state/budget.h"

namespace arbor {
namespace {

Allowance shifted(Allowance allowance, const Cost& by) {
  for (Cost* cost : {&allowance.usual, &allowance.stretched})
    *cost = {cost->runs + by.runs, cost->seconds + by.seconds};
  return allowance;
}

}  // namespace

Budget::Budget(const Spec& spec, const Baseline& baseline, const Tree& tree, const Clock& clock, Spent spent)
    : m_spec(spec), m_baseline(baseline), m_tree(tree), m_clock(clock), m_spent(spent), m_booked_until(clock.now()) {}

void Budget::count_run() {
  ++m_spent.runs;
  m_spent.tried_runs += m_account == Account::search ? 0 : 1;
  on_run();
}

void Budget::book_to(Account account) {
  m_spent = spent();
  m_booked_until = now();
  m_account = account;
}

Spent Budget::spent() const {
  Spent spent = m_spent;
  if (m_account != Account::none)
    (m_account == Account::search ? spent.seconds : spent.tried_seconds) += now() - m_booked_until;
  return spent;
}

Cost Budget::left() const {
  const auto& most = m_spec.budget.runs;
  return {most ? static_cast<double>(*most - m_spent.runs + m_spent.tried_runs) : INFINITY,
          m_spec.budget.seconds - spent().seconds};
}

void Budget::allow(const Allowance& allowance) {
  m_ends = shifted(allowance, {static_cast<double>(runs()), now()});
}

void Budget::allow_all_but(const Cost& reserve) {
  const Cost all = left();
  const Cost usual{all.runs - std::ceil(reserve.runs), all.seconds - reserve.seconds};
  const Cost extra = overdraft(reserve);
  allow({usual, {usual.runs + extra.runs, usual.seconds + extra.seconds}});
}

Allowance Budget::allowance() const {
  return shifted(m_ends, {-static_cast<double>(runs()), -now()});
}

bool Budget::affords(int64_t runs, double seconds, bool stretch) const {
  const Cost& end = stretch ? m_ends.stretched : m_ends.usual;
  return static_cast<double>(m_spent.runs + runs) <= end.runs && now() + seconds <= end.seconds;
}

Deadline::Deadline(Budget& budget, double seconds)
    : m_budget(budget), m_earlier(budget.allowance()), m_start{static_cast<double>(budget.runs()), budget.now()} {
  budget.allow({{m_earlier.stretched.runs, seconds}});
}

Deadline::~Deadline() {
  m_budget.allow(
      shifted(m_earlier, {m_start.runs - static_cast<double>(m_budget.runs()), m_start.seconds - m_budget.now()}));
}

}  // namespace arbor
