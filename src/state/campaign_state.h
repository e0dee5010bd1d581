#pragma once

#include "state/budget.h"
#include "state/observer.h"
#include "store/store.h"

namespace arbor {

// The campaign's state in memory, stored as it changes.
class CampaignState {
 public:
  // The references must outlive it.
  CampaignState(Store store, const Spec& spec, const Clock& clock, Observer& observer);

  [[nodiscard]] const Store& store() const { return m_store; }
  [[nodiscard]] const Tree& tree() const { return m_tree; }
  [[nodiscard]] Observer& observer() const { return m_observer; }
  [[nodiscard]] Budget& budget() { return m_budget; }
  [[nodiscard]] const Spec& spec() const { return m_spec; }
  [[nodiscard]] Baseline& baseline() { return m_header.baseline; }

  // Change it freely; it is stored by save(), and with each verdict.
  [[nodiscard]] Header& header() { return m_header; }
  void save();

  // That of the node which is under way, or else a new one.
  [[nodiscard]] NodeId id_for_next_verdict() const {
    return m_tree.nodes().empty() || m_tree.nodes().back().verdict ? m_tree.next_id() : m_tree.nodes().back().id;
  }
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

  // The Critic suspects a kept change, and wants the best version run again before anything else is tried.
  bool doubts_best = false;

 private:
  void book();
  void on_run();
  void show_progress();
  void announce_constraints(const std::vector<Constraint>& before);

  Store m_store;
  const Spec& m_spec;
  Observer& m_observer;
  Header m_header;
  Tree m_tree;
  Budget m_budget;
  bool m_is_budgeted = false;
  bool m_heeds_stop = false;
  Outlook m_outlook;
};

}  // namespace arbor
