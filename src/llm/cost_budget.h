#pragma once

#include <condition_variable>
#include <mutex>

#include "config/team.h"
#include "llm/model.h"

namespace arbor {

// One request's bill. It is unpriced if neither the provider nor `price` says what it cost.
Bill bill_for(const Charge& charge, const std::optional<Price>& price);

// Holds the dollars under [budget]. The most that a request can cost is set aside before it is sent, so requests that
// are under way at once cannot overdraw it. Threads may share it.
class CostBudget {
 public:
  CostBudget(std::optional<double> budget, double spent) : m_budget(budget), m_spent(spent) {}

  // Dollars that are set aside for as long as this lives.
  using Hold = std::shared_ptr<const double>;
  // Sets `wanted` aside, or what is left if that is at least `least`. Waits for others' holds where that may help.
  // Null if the budget cannot pay.
  Hold hold(double least, double wanted);
  [[nodiscard]] bool has_budget() const { return m_budget.has_value(); }
  void pay(double dollars);

  // False once so much has been paid that what is set aside is no longer there.
  [[nodiscard]] bool covers_holds();

 private:
  std::optional<double> m_budget;
  double m_spent;
  double m_held = 0;
  int m_holds = 0;
  std::mutex m_mutex;
  std::condition_variable m_released;
};

}  // namespace arbor
