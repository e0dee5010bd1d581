#pragma once

#include "workload/completion.h"

namespace arbor {

// How closely greedy answers follow a reference's, each up to and including the first token that differs. An equal
// token scores 1. A different one scores the reference's probability of it over that of its own choice, or else 0.
class Agreement {
 public:
  // A reference that has no tokens counts a chunk as one.
  void add(const Completion& reference, const Completion& answer);

  [[nodiscard]] double tokens() const;
  [[nodiscard]] double loss() const;  // the sum of what the tokens fall short of 1
  [[nodiscard]] double accuracy() const { return tokens() == 0 ? 1 : 1 - loss() / tokens(); }

  // A mean hides an answer that is wrong from its start among long ones that are right. This describes a place in the
  // answers, or all of them together, where far more is lost than `allowed` for each token would explain.
  [[nodiscard]] std::optional<std::string> damage(double allowed) const;

 private:
  struct Place {
    double reached = 0;
    double loss = 0;
  };

  std::vector<Place> m_places;
};

}  // namespace arbor
