#pragma once

#include "propose/scorer.h"
#include "state/budget.h"

namespace arbor {

// Where each comparison takes several slow starts, most steps are not worth one. So each gets one start and a short
// load first, and those that look good are compared together. They are separated only if that is not kept.
class StepScreens {
 public:
  // The references must outlive it.
  StepScreens(const Spec& spec, const Baseline& baseline) : m_spec(spec), m_baseline(baseline) {}

  void tell(const Node& node);
  // What to propose in place of a comparison for each of `steps`. `may_try` says whether a change is allowed and new.
  [[nodiscard]] std::vector<Proposal> next(std::vector<Proposal> steps, const Headroom& room,
                                           const std::function<bool(const Change&)>& may_try) const;

 private:
  struct Screen {
    Change change;
    NodeId node = k_root;
    double advantage = 0;
  };

  const Spec& m_spec;
  const Baseline& m_baseline;
  bool m_has_keep = false;
  std::vector<Screen> m_screens;
  std::set<NodeId> m_separated;  // the screens of steps that were in a bundle that was not kept
};

}  // namespace arbor
