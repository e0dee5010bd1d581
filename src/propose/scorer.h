#pragma once

#include "knowledge/advice.h"
#include "store/node.h"
#include "store/records.h"

namespace arbor {

// An action that could be taken next, with its proposer's expectations.
struct Proposal {
  Action action;
  double gain = 0;             // share * (1 - 1 / speed-up)
  std::optional<double> cost;  // in seconds; by default, that of its builds and one comparison
  bool urgent = false;    // it goes before any that is not: the budget is about to end, or others wait for its answer
  bool is_ready = false;  // its proposer has chosen and checked it already, so it goes next as it is
  bool tests_constraint = false;  // a clean run is meant to lift one, so none rules it out
  // The Orchestrator sets these.
  size_t proposer = 0;
  std::optional<Score> score;  // the budget counts an action as a candidate only if it has one
};

// Ranks proposals by
//   h(a) = (g / c) * (1 - r_acc) * (1 - r_crash) * m_gap + C * sqrt(ln N / (1 + n_cat))
// and learns each category's gain, cost and risks from the outcomes. g / c is taken as a share of the best among them,
// as the bonus would otherwise swamp it.
class Scorer {
 public:
  explicit Scorer(double exploration) : m_exploration(exploration) {}

  void tell(const Node& node);
  // Call before the first tell().
  void start_from(const std::map<std::string, Odds>& odds);

  // `gap` is the share of the target that is still to be gained; 0 where there is none.
  // Returns them best first, each with its score.
  [[nodiscard]] std::vector<Proposal> rank(std::vector<Proposal> proposals, double gap) const;

 private:
  struct Record {
    int tried = 0;
    int gated = 0;
    int incorrect = 0;
    int crashed = 0;
    Odds odds;  // its factors are what came of the proposals over what they promised, and move with each outcome
  };

  double m_exploration;
  int m_tried = 0;
  std::map<std::string, Record> m_categories;
};

}  // namespace arbor
