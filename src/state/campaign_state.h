#pragma once

#include "state/budget.h"
#include "state/meter.h"
#include "state/observer.h"
#include "store/store.h"

namespace arbor {

// The campaign's state in memory, stored as it changes, and the account of what it has spent.
class CampaignState {
 public:
  // The references must outlive it.
  CampaignState(Store store, const BudgetSpec& budget, const Clock& clock, Observer& observer);

  [[nodiscard]] const Store& store() const { return m_store; }
  [[nodiscard]] const Tree& tree() const { return m_tree; }
  [[nodiscard]] Observer& observer() const { return m_observer; }
  [[nodiscard]] Meter& meter() { return m_meter; }

  // Change it freely; it is stored by save(), and with each verdict.
  [[nodiscard]] Header& header() { return m_header; }
  void save();

  // A node that is under way.
  void begin(const Node& node);
  // A node with its verdict, and what follows from it, in one transaction.
  void finish(Node& node, const std::vector<Constraint>& constraints, const std::function<void()>& also = {});

  void note(const std::string& text);
  void warn(const std::string& text);
  // Tells the person of something that only they can put right.
  void escalate(const std::string& text);
  void constrain(const std::vector<Constraint>& constraints);
  void set_activity(std::string activity);
  void set_prospects(std::vector<Prospect> prospects) { m_outlook.prospects = std::move(prospects); }
  void set_paused(bool paused);
  [[nodiscard]] bool is_paused() const { return m_outlook.is_paused; }
  // While this is on, the user's order to stop ends the allowance, and so the comparison that is under way.
  void heed_stop(bool heeds) { m_heeds_stop = heeds; }
  [[nodiscard]] bool is_told_to_stop() const;

  // While this is off, as for `try`, what is spent does not count against the budget.
  void set_budgeted(bool budgeted);
  [[nodiscard]] bool is_budgeted() const { return m_is_budgeted; }
  [[nodiscard]] Amount left();
  // Lets the meter run until `reserve` is left, or a likely winner into the overdraft.
  void allow_all_but(const Amount& reserve);

 private:
  void tick();
  void on_run();
  void show_progress();
  void announce_constraints(const std::vector<Constraint>& before);

  Store m_store;
  const BudgetSpec& m_budget;
  Observer& m_observer;
  Header m_header;
  Tree m_tree;
  Spent m_spent;
  Meter m_meter;
  double m_counted_until;
  bool m_is_budgeted = false;
  bool m_heeds_stop = false;
  Outlook m_outlook;
};

}  // namespace arbor
