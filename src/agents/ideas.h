#pragma once

#include "search/scorer.h"
#include "tree/tree.h"

namespace arbor {

// Remembers each idea that went to the gate, and offers those that deserve another try: after a keep that they may
// have lacked, in a bundle of small gains, or in pairs that may pay only together.
class Ideas {
 public:
  explicit Ideas(bool is_for_server) : m_is_for_server(is_for_server) {}

  void tell(const Node& node);

  [[nodiscard]] bool was_tried(const Change& change) const;

  // `min_gain` is an advantage. An offer's cost is left to the caller.
  [[nodiscard]] std::vector<Offer> offers(const Tree& tree, double min_gain) const;

 private:
  struct Idea {
    Action action;  // as first proposed
    NodeId latest = k_root;
    int verdicts = 0;
  };

  [[nodiscard]] std::optional<Offer> retry(const Idea& idea, const Tree& tree, double min_gain) const;
  [[nodiscard]] std::optional<Offer> combine(const std::vector<const Idea*>& members, double gain) const;

  bool m_is_for_server;
  std::vector<Idea> m_ideas;
};

}  // namespace arbor
