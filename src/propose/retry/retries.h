#pragma once

#include <set>

#include "propose/proposer.h"
#include "store/tree.h"

namespace arbor {

// Remembers each idea that went to the gate, and offers those that deserve another try: after a keep that they may
// have lacked, in a bundle of small gains, or in pairs that may pay only together.
class Retries {
 public:
  // Beyond so many open ideas, an old patch is given up, so that a choice costs no more as a campaign grows.
  static constexpr size_t k_most_open = 100;

  explicit Retries(bool are_trials_dear) : m_are_trials_dear(are_trials_dear) {}

  void tell(const Node& node);
  // `change` is not offered again, and `clashing`, one of its patches, stays out of later bundles. False if that is no
  // news.
  bool give_up(const Change& change, const std::string& clashing);

  [[nodiscard]] bool was_tried(const Change& change) const;

  // `min_gain` is an advantage.
  [[nodiscard]] std::vector<Proposal> proposals(const Tree& tree, double min_gain) const;

 private:
  struct Idea {
    Action action;  // as first proposed
    Node latest;    // a copy, as the tree may shelve it
    int verdicts = 0;
    bool clashes = false;
  };

  void make_room();
  [[nodiscard]] std::optional<Proposal> retry(const Idea& idea, const Tree& tree, double min_gain) const;
  [[nodiscard]] std::optional<Proposal> combine(std::vector<const Idea*> members, double gain) const;

  bool m_are_trials_dear;
  std::vector<Idea> m_open;
  TriedChanges m_tried;
};

}  // namespace arbor
