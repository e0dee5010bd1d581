#pragma once

#include <array>
#include <random>

#include "config/search.h"

namespace arbor {

// Learns which memory mode most often gives a child that beats its parent, by Thompson sampling. Old outcomes fade, as
// what helps early in a search need not help late.
class MemoryBandit {
 public:
  void tell(MemoryMode mode, bool has_improved);
  [[nodiscard]] MemoryMode draw(std::mt19937_64& random) const;

 private:
  struct Arm {
    double wins = 0;
    double losses = 0;
  };

  std::array<Arm, 4> m_arms;
};

}  // namespace arbor
