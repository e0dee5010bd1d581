#pragma once

#include "workload/server/completion.h"

namespace arbor {

// How closely greedy answers follow a reference's, each up to and including the first token that differs. An equal
// token scores 1. A different one scores the reference's probability of it over that of its own choice, or else 0.
class Agreement {
 public:
  // A reference that has no tokens counts a chunk as one.
  void add(const Completion& reference, const Completion& answer);

  [[nodiscard]] double tokens() const;
  [[nodiscard]] double loss() const { return m_loss; }  // the sum of what the tokens fall short of 1
  [[nodiscard]] double accuracy() const { return tokens() == 0 ? 1 : 1 - loss() / tokens(); }

  // Damage that a mean hides. Each describes it, where chance and the allowance do not explain what was seen.
  // Too many tokens that score 0 at one place in the answers.
  [[nodiscard]] std::optional<std::string> damage_at_a_place(double allowed_for_each) const;
  // Drift picks a close rival, and junk does not. `allowed` is the share of departures that may be to no known rival.
  [[nodiscard]] std::optional<std::string> junk(double allowed) const;
  [[nodiscard]] std::optional<std::string> damage_in_all(double allowed_for_each) const;

 private:
  struct Place {
    double reached = 0;
    double zeros = 0;
  };

  std::vector<Place> m_places;
  double m_loss = 0;
  double m_departures = 0, m_to_strangers = 0;  // where the reference had odds
};

// Whether so many of the answers that differ from their references merely stop early that drift cannot be the cause.
bool are_cut_short(double cut, double differing);

}  // namespace arbor
