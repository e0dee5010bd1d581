#pragma once

#include <cmath>
#include <deque>
#include <functional>
#include <set>

#include "propose/knobs/knob_model.h"
#include "propose/scorer.h"
#include "state/budget.h"

namespace arbor {

// Tunes the user's knobs. Single runs screen settings and feed a model; now and then the best goes to the gate.
class KnobSearch {
 public:
  KnobSearch(const Spec& spec, const Baseline& baseline, std::vector<Limit> limits, uint64_t seed);

  void tell(const Node& node, const Tree& tree);
  // Starts from an earlier campaign's landscape and keeps away from its crashes, for as long as that holds up.
  void advise(const Advice& advice);

  // Nothing once every setting has been tried, and none is left that may beat the incumbent.
  std::optional<Proposal> ask(const Tree& tree, const Headroom& room);
  // The nodes that are out on a cluster. Their settings are not asked for again, and ask() may wait for their verdicts.
  void expect(const std::vector<const Node*>& pending);

  // An advantage over the incumbent that some setting has been all but sure to have.
  [[nodiscard]] double promise() const { return m_promise; }

 private:
  static constexpr double k_safe = 0.97;        // the chance of meeting the limits that is worth a trip to the gate
  static constexpr double k_plenty = 20;        // of room, in trips to the gate
  static constexpr double k_small_space = 600;  // every setting of such a space is weighed each time

  // What a winner is chosen from, and by.
  enum class Basis { own_runs, model_of_screened, model };

  struct Prospect {
    Point point;
    double merit = 0;
  };

  [[nodiscard]] bool is_allowed(const Point& point, const Tree& tree, bool may_test = false) const;
  [[nodiscard]] bool is_fresh(const Point& point, const Tree& tree) const;
  [[nodiscard]] bool is_test_of(const Constraint& constraint, const Point& point, const Tree& tree) const;
  void refit();
  [[nodiscard]] Proposal proposal(const Prospect& prospect, Depth depth, const Headroom& room) const;
  [[nodiscard]] std::vector<Point> leaders(size_t count, double least_chance, const Tree& tree) const;

  // In knob_screens.cpp.
  void plan_screens(const Tree& tree, const Headroom& room);
  [[nodiscard]] std::optional<Prospect> second_look(const Tree& tree) const;
  std::vector<Prospect> promising(const std::vector<Point>& best, const Tree& tree);
  [[nodiscard]] std::vector<Prospect> ranked(const std::vector<Point>& points, const std::vector<Point>& best) const;
  std::optional<Point> leap_from(const Point& from, size_t turn, const Tree& tree);
  std::optional<Point> cover_pairs(const Point& from, size_t knobs, const Tree& tree);
  std::optional<Point> mix_choices(const Point& from, const Tree& tree);
  [[nodiscard]] std::optional<Point> most_novel(const std::function<Point()>& draw,
                                                const std::function<double(const Point&)>& novelty,
                                                const Tree& tree) const;
  std::optional<Point> shaken(const Point& from, const Tree& tree);

  // In knob_winner.cpp.
  [[nodiscard]] bool gates_once(const Tree& tree, const Headroom& room) const;
  [[nodiscard]] bool is_last_chance(const Tree& tree, const Headroom& room) const;
  [[nodiscard]] bool is_gate_due(const Tree& tree, const Headroom& room) const;
  [[nodiscard]] bool may_gate(const Point& point, const Tree& tree) const;
  [[nodiscard]] Belief seen_advantage(const Point& point) const;
  std::optional<Prospect> promotion(const Tree& tree, double least_chance, Basis basis);
  Point climbed(Point point, const Tree& tree);
  [[nodiscard]] Point simplified(Point point, const Tree& tree) const;
  [[nodiscard]] std::optional<Point> contender(const Tree& tree) const;

  const Spec& m_spec;
  const Baseline& m_baseline;
  KnobSpace m_space;
  KnobModel m_model;
  Point m_incumbent;
  std::deque<Prospect> m_planned;
  std::set<Point> m_pending;
  bool m_awaits_gate = false;
  std::optional<Point> m_earlier_best;
  std::vector<Constraint> m_known_crashes;
  bool m_is_fitted = false;
  double m_promise = 0;
  double m_caution = 1;  // the power of its chance to run that a leap's novelty is multiplied by
  int m_screens = 0;
  int m_screens_since_gate = 0;
  int m_unusable_winners = 0;  // since the last keep
};

}  // namespace arbor
