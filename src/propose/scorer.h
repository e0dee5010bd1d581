#pragma once

#include <span>

#include "knowledge/advice.h"
#include "store/node.h"
#include "store/records.h"

namespace arbor {

// An action that could be taken next, with its proposer's expectations.
struct Proposal {
  Action action;
  double gain = 0;      // share * (1 - 1 / speed-up)
  double cost = 1;      // seconds
  bool urgent = false;  // it goes before any that is not: the budget is about to end, or others wait for its answer
};

struct Choice {
  Action action;
  Score score;
  std::vector<Prospect> passed_over;  // the best of the other offers
};

// Ranks offers by
//   h(a) = (g / c) * (1 - r_acc) * (1 - r_crash) * m_gap + C * sqrt(ln N / (1 + n_cat))
// and learns each category's gain, cost and risks from the outcomes. g / c is taken as a share of the best on offer, as
// the bonus would otherwise swamp it.
class Scorer {
 public:
  explicit Scorer(double exploration) : m_exploration(exploration) {}

  void tell(const Node& node);
  // Call before the first tell().
  void start_from(const std::map<std::string, Odds>& odds);

  // `gap` is the share of the target that is still to be gained; 0 where there is none.
  [[nodiscard]] std::optional<Choice> choose(std::span<const Proposal> offers, double gap) const;

 private:
  struct Record {
    int tried = 0;
    int gated = 0;
    int incorrect = 0;
    int crashed = 0;
    Odds odds;  // its factors are what came of the offers over what they promised, and move with each outcome
  };

  double m_exploration;
  int m_tried = 0;
  std::map<std::string, Record> m_categories;
};

}  // namespace arbor
