#include "llm/cost_budget.h"

#include <cmath>

#include "base/interrupt.h"

namespace arbor {

Bill bill_for(const Charge& charge, const std::optional<Price>& price) {
  Bill bill{.usage = charge.usage, .requests = 1, .unpriced = charge.dollars || price ? 0 : 1};
  const auto dollars = [](int64_t tokens, double rate) { return static_cast<double>(tokens) * rate / 1e6; };
  const Usage& usage = charge.usage;
  if (price) {
    const Price own = price->for_prompt(usage.prompt());
    bill.known_dollars = dollars(usage.input, own.input) + dollars(usage.cached, own.cached) +
                         dollars(usage.cache_write, own.cache_write) + dollars(usage.output, own.output);
  }
  if (charge.dollars) bill.known_dollars = std::clamp(*charge.dollars, 0.0, 1e12);  // so sums stay finite
  return bill;
}

CostBudget::Hold CostBudget::hold(double least, double wanted) {
  if (!m_budget || wanted == 0) return std::make_shared<double>(wanted);
  std::unique_lock lock(m_mutex);
  const auto free = [&] { return *m_budget - m_spent - m_held; };
  while (free() < wanted && m_holds > 0) {
    m_released.wait_for(lock, std::chrono::milliseconds(100));
    stop_if_interrupted();
  }
  if (free() < least || free() <= 0) return nullptr;
  const double amount = std::min(wanted, free());
  m_held += amount;
  ++m_holds;
  return {new double(amount), [this](const double* held) {
            const std::lock_guard release(m_mutex);
            m_held = --m_holds == 0 ? 0 : m_held - *held;
            delete held;
            m_released.notify_all();
          }};
}

bool CostBudget::covers_holds() {
  const std::lock_guard lock(m_mutex);
  return !m_budget || m_spent + m_held <= *m_budget + 1e-12;
}

void CostBudget::pay(double dollars) {
  const std::lock_guard lock(m_mutex);
  m_spent += dollars;
}

}  // namespace arbor
